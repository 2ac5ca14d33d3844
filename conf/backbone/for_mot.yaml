# The default with data=mot.
defaults:
  - resnet18
