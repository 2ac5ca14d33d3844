# @package _global_
# Where the detector's dropout is sampled, and how often. One network serves every placement.
defaults:
  - override /study: feedback
  - override /policy: none

name: detector_dropout
model:
  train_dropout: all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      trials: 40,10,3
      dropout: none,backbone,spatial,all
