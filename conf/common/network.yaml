# @package _global_
# What the studies that train a network share.
checkpoint: null # a trained network, to skip training
init_from: null # a trained network, to fine-tune
compare_frames: true # find copies and neighbours by content; false trusts the names

trainer: # also takes any argument of Lightning's Trainer, as in +trainer.max_steps=100
  devices: 1 # GPUs, or CPU processes, that split each batch by DDP
  loaders: null # processes that make training samples; null is none for a CPU, up to 8 for a GPU
