# @package _global_
# The extended features beside the paper's, with the same meta model and history.
name: features
cell_states: 0
baselines: [naive, entropy]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strength: weak,strong
      features: paper,extended
      meta: linear,boosting,mlp,lstm
