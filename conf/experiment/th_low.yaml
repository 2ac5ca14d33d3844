# @package _global_
# How uncertain a confident box may be. At 1, this policy is the confidence policy.
defaults:
  - override /study: feedback
  - override /policy: false_positive

name: th_low

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,temporal
      policy.th_low: 1,0.9,0.7,0.5
