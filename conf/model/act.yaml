defaults:
  - ssd
  - _self_

frames: 6 # K
anchor_sizes: [30, 60, 111, 162, 213, 264, 315]
train_dropout: all # or none, spatial, temporal; `dropout` may sample within it
spatial_share: 0.5 # of the training samples that get spatial dropout
