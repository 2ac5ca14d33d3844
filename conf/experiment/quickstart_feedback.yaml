# @package _global_
# The feedback imager in miniature, on generated scenes.
defaults:
  - override /study: feedback
  - override /sensor: modality

name: quickstart_feedback
data:
  videos: { train: 12, validation: 2, held_out: 4 }
  frames: 40
trainer:
  epochs: 3
  steps_per_epoch: 250
  batch_size: 8
  crop: [96, 96]
  validation_frames: 40

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: rgb_only,confidence,hybrid
