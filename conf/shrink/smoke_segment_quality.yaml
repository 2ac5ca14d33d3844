# @package _global_
limit: { videos: 3, frames: 28 }
max_history: ${history}
model:
  features: [4, 4]
trials: 2
trainer:
  epochs: 2
  steps_per_epoch: 2
  weak_epoch: 1
  batch_size: null # one clip for each device
  crop: [16, 16]
  validation_clips: 1
workers: 1
split:
  count: 3
baselines: [naive]
