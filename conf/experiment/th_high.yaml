# @package _global_
# Figure 13. At 1, this policy is the confidence policy.
defaults:
  - override /study: feedback
  - override /policy: false_negative

name: th_high

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,temporal
      policy.th_high: 1,0.9,0.7,0.5,0.3
