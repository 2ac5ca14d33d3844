# @package _global_
# Figures 10 to 12: uncertainty over time, by modality and control. With sensor=spatial, the
# floor is the plain 2x-downsampled video.
defaults:
  - override /study: feedback

name: over_time

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sensor: spatial,modality
      policy: rgb_only,thermal_only,floor,confidence
