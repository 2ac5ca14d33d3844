# @package _global_
defaults:
  - _self_
  - /data: paired_scenes
  - optional /backbone: for_${data}
  - /model: ssd
  - /trainer: ssd
  - /sensor: spatial
  - /policy: hybrid

study: feedback

uncertainty: model # dropout; or data (learned variances), or none (one plain pass)
dropout: backbone # where it is sampled: none, backbone, spatial or all
trials: 40
merge: anchor # average each anchor's trials; or cluster the boxes of all trials
cluster_iou: 0.9

suppression:
  score_floor: 0.01
  nms_iou: 0.6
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
  scale: frame # entropy over the frame's largest; or classes: over log(classes)

regions:
  margin: 0.1 # added on each side, as a share of the box
  max_misses: 1 # frames that a region outlives its detection
  min_iou: 0.3

host:
  threshold: null # score from which boxes are tracked and counted; null is validation's best F1
  sort: { min_iou: 0.3, min_hits: 3, max_misses: 1 }
  min_iou: 0.5 # of a hit
  ap_rule: trapezoid # or voc
  block: 60 # frames in a block of the bootstrap

film: # of what the sensor sent
  videos: 4
  frames: 90 # of each
