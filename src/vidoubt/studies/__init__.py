"""Each study as a short chain of cached stages."""
