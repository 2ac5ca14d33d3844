# @package _global_
limit: { videos: 2, frames: 8 }
trials: 2
trainer:
  epochs: 2
  steps_per_epoch: 2
  batch_size: 4
  crop: [64, 64]
  validation_frames: 2
film: { videos: 1, frames: 4 }
