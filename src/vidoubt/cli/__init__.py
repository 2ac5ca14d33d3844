"""The `vidoubt` command: its subcommands, its sweeper and the checks before a launch."""
