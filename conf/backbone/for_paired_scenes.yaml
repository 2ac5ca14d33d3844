# The default with data=paired_scenes.
defaults:
  - tiny
