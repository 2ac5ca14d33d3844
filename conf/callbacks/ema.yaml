# Validate and keep an exponential moving average of the weights.
ema:
  _target_: pytorch_lightning.callbacks.EMAWeightAveraging
  decay: 0.99 # at each step
