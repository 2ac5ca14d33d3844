"""Tables, figures, overlays and the HTML page."""
