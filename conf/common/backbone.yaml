# @package _global_
backbone: # for the keys that a backbone= of your own leaves out
  architecture: resnet18
  weights: null
  s1l0: false
  frozen: []
  options: {}
