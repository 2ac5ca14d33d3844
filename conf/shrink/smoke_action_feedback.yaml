# @package _global_
defaults:
  - smoke_feedback
  - _self_

tubes: { min_frames: 6 }
