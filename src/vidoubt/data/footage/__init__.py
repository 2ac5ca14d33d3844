"""Camera video with box tracks: its readers and its generator."""
