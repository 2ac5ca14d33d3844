"""The one exception that users see without a traceback."""


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the file or key."""
