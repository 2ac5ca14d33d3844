# @package _global_
# Figure 17, left: each aggregator's spatial and temporal uncertainty.
defaults:
  - override /study: action_feedback
  - override /policy: none

name: aggregators

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aggregator: conv,mean,lstm
      dropout: spatial,temporal
