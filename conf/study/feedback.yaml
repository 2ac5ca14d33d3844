# @package _global_
defaults:
  - /common/network
  - /common/loop
  - /model/ssd # for the keys that a model= of your own leaves out
  - /common/backbone
  - _self_
  - /data: paired_scenes
  - optional /backbone: for_${data}
  - /model: ssd
  - /trainer: ssd
  - /callbacks: none
  - /optimizer: adamw
  - /scheduler: linear
  - /sensor: spatial
  - /policy: hybrid
  - /meta@quality.meta: linear

study:
  _target_: vidoubt.studies.feedback.study.Feedback
name: feedback

detector: null # your own in place of the SSD, as in "detector={_target_:mine.Detector}"

dropout: backbone # where it is sampled: none, backbone, spatial or all
merge: anchor # average each anchor's samples; or cluster the boxes of all samples
cluster_iou: 0.9

suppression:
  nms_iou: 0.6

quality: # of detections, for policy=learned
  file: null # an earlier job's quality.npz; null learns from the validation videos
  frames: 1000 # of those, at most

host:
  sort: { min_iou: 0.3, min_hits: 3, max_misses: 1 }
