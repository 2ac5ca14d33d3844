# @package _global_
# Table 3: which uncertainty steers which control, in the paper's order.
defaults:
  - override /study: action_feedback

name: configurations

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dropout: all,apart,spatial,temporal
