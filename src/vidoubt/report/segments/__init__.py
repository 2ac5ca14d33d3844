"""The report of a segment-quality sweep."""
