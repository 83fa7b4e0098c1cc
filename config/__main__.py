"""Runs the `cardiomine` command as `python -m config`."""

from config.cli import main

main()
