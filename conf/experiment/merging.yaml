# @package _global_
# The two ways to merge trials.
defaults:
  - override /study: feedback
  - override /policy: none

name: merging

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      merge: anchor,cluster
