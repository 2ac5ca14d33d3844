# @package _global_
# Does my feature help, with my forecaster on my data?
defaults:
  - override /data: discs

name: flicker
model:
  _target_: my_lab.forecaster.FrameStack
  width: 24

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: extended,{_target_:my_lab.features.Flicker}
