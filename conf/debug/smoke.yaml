# @package _global_
# Shrinks any experiment to seconds. The scores mean nothing.
limit: { videos: 3, frames: 28, values: 2 }
max_history: ${history}
model:
  features: [4, 4]
trainer:
  epochs: 2
  weak_epoch: 1
  steps_per_epoch: 2
  batch_size: 1
  crop: [16, 16]
  validation_clips: 1
trials: 2
workers: 1
split:
  count: 3
baselines: [naive]
