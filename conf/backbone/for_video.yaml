# The default with data=video.
defaults:
  - resnet18
