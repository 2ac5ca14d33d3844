# The default with data=camel.
defaults:
  - resnet18
