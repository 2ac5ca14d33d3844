# @package _global_
defaults:
  - _self_
  - /data: discs

study:
  _target_: my_lab.study.Stillness
name: stillness
lag: 1 # frames between the two that are compared
