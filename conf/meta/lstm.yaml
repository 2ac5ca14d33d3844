defaults:
  - mlp

_target_: vidoubt.meta.neural.LSTM
