# Fewer and shorter generated scenes, for the quickstart.
defaults:
  - scenes

videos: { train: 12, validation: 2, held_out: 5 }
frames: 40
