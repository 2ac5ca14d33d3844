# @package _global_
# Table 2: all stability maps, with 0 to 10 earlier frames.
name: history
features: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strength: weak,strong
      history: range(0,11)
      meta: linear,boosting,mlp,lstm
