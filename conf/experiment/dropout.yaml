# @package _global_
# Where the forecaster's dropout is sampled. One network serves every placement.
name: dropout
features: paper
baselines: [naive, entropy, u]
model:
  train_dropout: all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strength: weak,strong
      dropout: none,encoder,forecaster,all
      meta: linear,boosting,mlp,lstm
