# The default with data=act.
defaults:
  - resnet18
