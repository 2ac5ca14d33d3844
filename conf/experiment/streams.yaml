# @package _global_
# Figure 17, right: each input's spatial and temporal uncertainty.
defaults:
  - override /study: action_feedback
  - override /policy: none

name: streams

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      stream: rgb,fused,flow
      dropout: spatial,temporal
