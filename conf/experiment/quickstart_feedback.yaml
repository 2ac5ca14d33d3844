# @package _global_
# The feedback imager in miniature, on generated scenes.
defaults:
  - override /study: feedback
  - override /sensor: modality

name: quickstart_feedback
data:
  videos: { train: 32, validation: 4, held_out: 8 }
  frames: 16
model:
  top_down: 48
trainer:
  epochs: 2
  steps_per_epoch: 500
  batch_size: 16
  crop: [96, 96]
  zoom: [0.7, 1.4]
  validation_frames: 32
film: { frames: 16 }

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: rgb_only,confidence,hybrid
