# The study goes on with the best epoch's network, instead of the last one's.
model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: auto # the validation score: miou for the forecaster, map for the detectors
  mode: auto # max for a score, min for a loss
  filename: best
  enable_version_counter: false
