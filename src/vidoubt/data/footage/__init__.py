"""Camera video with box tracks: its readers, its generator and its archive."""
