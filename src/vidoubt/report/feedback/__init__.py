"""The report of a feedback sweep."""
