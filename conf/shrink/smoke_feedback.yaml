# @package _global_
limit: { videos: 2, frames: 8 }
trainer:
  batch_size: 4
  crop: [64, 64]
  validation_frames: 2
film: { videos: 1, frames: 4 }
