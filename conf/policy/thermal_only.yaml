# @package _global_
# No feedback: every thermal frame in full.
modality: thermal
policy:
  name: none
