# @package _global_
# No feedback: every rgb frame in full.
modality: rgb
policy:
  name: none
