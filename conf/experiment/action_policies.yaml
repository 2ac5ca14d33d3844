# @package _global_
# Table 2: the five policies, under spatio-temporal control. The paper's has dropout=all.
defaults:
  - override /study: action_feedback

name: action_policies

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: none,confidence,false_positive,false_negative,hybrid
