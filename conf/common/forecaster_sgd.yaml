# @package _global_
# With optimizer=sgd. At the detectors' rate, the forecaster barely beats copying the last frame.
model:
  learning_rate: 0.6
