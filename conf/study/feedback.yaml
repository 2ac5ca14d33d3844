# @package _global_
defaults:
  - /common/loop
  - _self_
  - /data: paired_scenes
  - optional /backbone: for_${data}
  - /model: ssd
  - /trainer: ssd
  - /sensor: spatial
  - /policy: hybrid

study: feedback

dropout: backbone # where it is sampled: none, backbone, spatial or all
merge: anchor # average each anchor's trials; or cluster the boxes of all trials
cluster_iou: 0.9

suppression:
  nms_iou: 0.6

host:
  sort: { min_iou: 0.3, min_hits: 3, max_misses: 1 }
  block: 60 # frames in a block of the bootstrap
