# @package _global_
# Table 1 and figure 2: single frames, with 0 to 9 stability maps.
name: cell_states
features: paper
baselines: [naive, entropy, u]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strength: weak,strong
      cell_states: range(0,10)
      meta: linear,boosting,mlp,lstm
