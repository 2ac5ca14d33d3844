"""Parts of one's own for vidoubt, one in each module."""
