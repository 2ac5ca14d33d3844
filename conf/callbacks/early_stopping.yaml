early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: auto # the validation score: miou for the forecaster, map for the detectors
  mode: auto # max for a score, min for a loss
  patience: 3 # validations without a gain
  min_delta: 0.0
