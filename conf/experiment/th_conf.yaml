# @package _global_
# What the score alone can buy, to set beside th_high and th_low.
defaults:
  - override /study: feedback
  - override /policy: confidence

name: th_conf

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,temporal
      policy.th_conf: 0.3,0.5,0.2,0.1
