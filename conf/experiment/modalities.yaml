# @package _global_
# Table 1: modality control, against each modality alone.
defaults:
  - override /study: feedback
  - override /sensor: modality

name: modalities

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: rgb_only,thermal_only,confidence,false_positive,false_negative,hybrid
