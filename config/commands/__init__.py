"""The subcommands of `cardiomine`. Each reads its options, calls a service and prints."""
