# @package _global_
# The whole study in miniature, on generated scenes.
defaults:
  - override /data: few_scenes

name: quickstart
history: 2
baselines: [naive, entropy, u]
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
