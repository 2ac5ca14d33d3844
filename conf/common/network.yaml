# @package _global_
# What the studies that train a network share.
checkpoint: null # a trained network, to skip training
compare_frames: true # find copies and neighbours by content; false trusts the names

trainer:
  devices: 1 # GPUs, or CPU processes, that split each batch by DDP
  loaders: null # processes that make training samples; null is none for a CPU, up to 8 for a GPU
