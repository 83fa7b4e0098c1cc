"""The docs' commands. A `console` block is run; one in an `sh` block must exist as it is written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from config.cli import cardiomine
from tests.fixtures.processes import environment_of_new_installation

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(text, language):
    return [block.replace("\\\n", " ") for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if blocks(text, "console")])
def test_a_page_s_sessions_run_as_shown(name, tmp_path, public_data):
    environment = environment_of_new_installation(tmp_path / "home") | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CARDIOMINE_DATA": str(public_data),
        "LC_ALL": "C.UTF-8",
    }
    # A TOML block is the file that the page's commands name.
    for file in re.findall(r"--profile (\S+\.toml)", PAGES[name]) if blocks(PAGES[name], "toml") else []:
        (tmp_path / file).write_text(blocks(PAGES[name], "toml")[0])
    for step in re.split(r"^\$ ", "".join(blocks(PAGES[name], "console")), flags=re.MULTILINE)[1:]:
        command, shown = step.split("\n", 1)
        if command.startswith("cat ") and not (tmp_path / command[4:]).exists():
            (tmp_path / command[4:]).write_text(shown)
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        if command.startswith(("cat ", "sort ")):
            assert sorted(done.stdout.splitlines()) == sorted(shown.splitlines())


@pytest.mark.parametrize("name", PAGES)
def test_a_page_names_only_commands_options_and_pages_that_exist(name):
    for line in re.findall(r"^cardiomine (.*)", "".join(blocks(PAGES[name], "sh")), re.MULTILINE):
        words, command = shlex.split(line, comments=True), cardiomine
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        command.make_context(command.name, [], resilient_parsing=True)  # Some make their options only now.
        known = {
            option for parameter in command.params for option in parameter.opts + parameter.secondary_opts
        }
        assert {word for word in words if word.startswith("--")} <= known, line
    folder = ROOT if name == "README.md" else ROOT / "docs"
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[name]):
        assert (folder / link).exists(), link
