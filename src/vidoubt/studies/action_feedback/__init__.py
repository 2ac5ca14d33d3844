"""The feedback imager with an action detector, whose spatial and temporal doubts differ."""
