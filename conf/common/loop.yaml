# @package _global_
# What the two feedback studies share.
uncertainty: model # MC dropout; or moments (the same in one pass), data (learned variances), or none (one plain pass)
trials: 40 # MC dropout samples

suppression: # NMS
  score_floor: 0.01 # the score threshold
  most: 200 # max detections in a frame

noise: 0 # deviation of white noise on every pixel, as a share of the full range
sensor: # what happens outside the regions
  _target_: vidoubt.camera.sensor.Sensor # or your own, which gets the keys that it names
  spatial: false # read one pixel of each block
  n_spatial: 2 # the block's side
  temporal: false # read once, then hold
  n_temporal: 3 # frames from one reading to the next
  alternate: false # take turns between rgb and thermal
  modality: null # rgb or thermal: the one to read, or to start in; null prefers rgb

policy:
  _target_: vidoubt.camera.policies.Policy # or your own, which gets the keys that it names
  name: null # set by policy=
  modality: null # overrules the sensor's, for rgb_only and thermal_only
  th_conf: 0.3
  th_low: 0.9
  th_high: 0.7
  th_worth: 0.1 # of thrifty and learned: score or quality over (area / 32²) ** thrift
  thrift: 1.0
  mbps: null # a bandwidth to hold, in place of the threshold of confidence, thrifty or learned
  scale: frame # entropy over the frame's largest; or classes: over log(classes)

regions:
  margin: 0.1 # added on each side, as a share of the box
  max_misses: 1 # frames that a region outlives its detection
  min_iou: 0.3

host:
  threshold: null # score from which boxes are counted; null is validation's best F1
  min_iou: 0.5 # of a hit
  ap_rule: trapezoid # or voc

val_scores: true # also run the loop on the labelled validation videos, for val_map and the like

film: # of what the sensor sent
  videos: 4
  frames: 90 # of each
