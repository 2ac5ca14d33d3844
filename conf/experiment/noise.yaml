# @package _global_
# Figures 8 and 9: accuracy and uncertainty under sensor noise, with no feedback.
defaults:
  - override /study: feedback
  - override /policy: none

name: noise

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      uncertainty: model,data
      noise: 0,0.01,0.025,0.05,0.1,0.2
