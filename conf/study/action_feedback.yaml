# @package _global_
defaults:
  - /common/network
  - /common/loop
  - /model/act # for the keys that a model= of your own leaves out
  - /common/backbone
  - _self_
  - /data: action_scenes
  - optional /backbone: for_${data}
  - /model: act
  - /trainer: act
  - /callbacks: none
  - /optimizer: adamw
  - /scheduler: linear
  - /sensor: spatiotemporal
  - /policy: hybrid

study:
  _target_: vidoubt.studies.action_feedback.study.ActionFeedback
name: action_feedback

stream: rgb # or flow, or fused: both networks' mean scores, with the rgb one's boxes
flow_checkpoint: null # a trained flow network; `checkpoint` is the rgb one
flow_init_from: null # where the flow network starts; null is init_from
flow_folder: FlowBrox04 # stored flow, under data.root; without it, or with null, flow is computed
aggregator: conv # or mean, or lstm
dropout: temporal # or none, spatial, all; apart: each of the two steers its own control

tubelet_iou: 0.45 # NMS within a window
suppression:
  nms_iou: 0.3 # and then within a frame

tubes:
  link_iou: 0.2
  min_score: 0.01
  min_frames: 15
  tube_iou: 0.3 # NMS among a video's tubes
