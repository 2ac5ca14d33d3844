# @package _global_
# Figures 15 and 16: spatial against temporal uncertainty, with a still and a moving camera.
defaults:
  - override /study: action_feedback
  - override /policy: none

name: camera_motion

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.camera_motion: 0,1
      dropout: spatial,temporal
