# @package _global_
# Table 1 and figures 10 and 11a: modality control, against each modality alone.
defaults:
  - override /study: feedback
  - override /sensor: modality

name: modalities

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: rgb_only,thermal_only,confidence,false_positive,false_negative,hybrid
