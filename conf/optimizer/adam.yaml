# @package _global_
optimizer:
  _target_: torch.optim.Adam
  _partial_: true

model:
  weight_decay: 0.0 # Adam adds it to the gradient, where AdamW's values would be far too large
