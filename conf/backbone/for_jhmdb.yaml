# The default with data=jhmdb.
defaults:
  - resnet18
