# @package _global_
optimizer:
  _target_: torch.optim.SGD
  _partial_: true
  momentum: 0.9

model: # AdamW's values do not suit SGD
  learning_rate: 0.1
  weight_decay: 0.0001
