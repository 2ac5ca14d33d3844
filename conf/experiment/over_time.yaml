# @package _global_
# Figures 11b and 12: uncertainty over time, by control. With sensor=spatial, the floor is the
# plain 2x-downsampled video.
defaults:
  - override /study: feedback

name: over_time

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,temporal
      policy: none,floor,confidence
