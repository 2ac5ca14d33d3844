# @package _global_
# Both studies in miniature, on generated scenes: this one, then the other.
defaults:
  - override /data: few_scenes

name: quickstart
then: quickstart_feedback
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
