# @package _global_
# Accuracy against bandwidth: the paper's policies, a sweep of th_conf, and ours.
defaults:
  - override /study: feedback

name: steering

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: >-
        {name:confidence},{name:thrifty},{name:thrifty,th_worth:0.3},{name:learned},
        {name:learned,th_worth:0.3},{name:learned,th_worth:0.03},{name:confidence,th_conf:0.5},
        {name:confidence,th_conf:0.2},{name:confidence,th_conf:0.1},{name:false_positive},
        {name:false_negative},{name:hybrid},{name:floor},{name:none}
