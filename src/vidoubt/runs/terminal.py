"""The console on which commands print tables."""

from rich.console import Console

_LOG_FILE_WIDTH = 130


def open_console() -> Console:
    """Users' text stays text, and a log file's tables are not squeezed into 80 columns."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _LOG_FILE_WIDTH
    return console
