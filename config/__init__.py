"""Settings, URLs, the menu and the command line, which wire the apps together."""
