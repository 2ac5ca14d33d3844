# The default with data=ucf_sports.
defaults:
  - resnet18
