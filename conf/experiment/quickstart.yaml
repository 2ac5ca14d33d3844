# @package _global_
# The whole study in miniature, on generated scenes.
name: quickstart
history: 2
baselines: [naive, entropy, u]
data:
  videos: { train: 12, validation: 2, held_out: 5 }
  frames: 40
trainer:
  epochs: 4
  weak_epoch: 1
  steps_per_epoch: 100
  validation_clips: 4

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      cell_states: 0,3,9
      meta: linear,boosting
