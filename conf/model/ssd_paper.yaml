# The paper's plain SSD: the heads read the backbone's own maps.
defaults:
  - ssd

top_down: null
