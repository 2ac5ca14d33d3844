# @package _global_
# The paper's tracker, then each threshold halved and doubled while the others stay.
name: tracker
features: paper
history: 5
baselines: [naive, entropy, u]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strength: weak,strong
      tracker: >-
        {c_near:10},{c_near:5},{c_near:20},{c_over:0.175},{c_over:0.7},
        {c_dist:50},{c_dist:200},{c_lin:25},{c_lin:100}
      meta: linear,boosting,mlp,lstm
