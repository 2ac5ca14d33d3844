# @package _global_
# What the two feedback studies share.
uncertainty: model # dropout trials; or moments (the same in one pass), data (learned variances), or none (one plain pass)
trials: 40

suppression:
  score_floor: 0.01
  most: 200 # detections a frame

noise: 0 # deviation of white noise on every pixel, as a share of the full range
sensor: # what happens outside the regions
  spatial: false # read one pixel of each block
  n_spatial: 2 # the block's side
  temporal: false # read once, then hold
  n_temporal: 3 # frames from one reading to the next
  alternate: false # take turns between rgb and thermal
  modality: null # rgb or thermal: the one to read, or to start in; null prefers rgb

policy:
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

film: # of what the sensor sent
  videos: 4
  frames: 90 # of each
