"""A sweep's report: its jobs' folders, tables, charts, search and HTML page."""
