# The default with data=ucf101.
defaults:
  - resnet18
