# @package _global_
defaults:
  - /common/network
  - /model/small # for the keys that a model= of your own leaves out
  - _self_
  - /data: scenes
  - /model: small
  - /trainer: default
  - /callbacks: none
  - /optimizer: adamw
  - optional /common: forecaster_${optimizer}
  - /scheduler: linear
  - /meta: boosting
  - /meta@baseline_meta: boosting
  - /split: video

study:
  _target_: vidoubt.studies.segment_quality.study.SegmentQuality
name: segment_quality

model:
  weight_decay: 0.01 # unless the model= or optimizer= sets it

strength: strong # or weak: the checkpoint after trainer.weak_epoch
horizon: 1 # how many frames ahead to forecast
dropout: none # where it is sampled: none, encoder, forecaster or all
trials: 10 # MC dropout samples to average
stability_reference: first # or last: map Cj compares this block with the one j blocks away

# paper leaves out the neighbours, the segment's class, and hindsight. To add your own to either
# set: {_target_: mine.Features, base: extended}
features: extended
cell_states: null # the paper's m; null is as many as the forecaster has
history: 0 # the paper's T
max_history: 10 # the gap around test frames, and T of the u_history baseline
baselines: [naive, entropy, u, u_history]

tracker: # distances are pixels at 256x512, and scale with the frame
  c_near: 10
  c_over: 0.35
  c_dist: 100
  c_lin: 50
  lr: 5
  track_all: false # also track segments that have no interior
