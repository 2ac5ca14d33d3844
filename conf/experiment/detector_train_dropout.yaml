# @package _global_
# Where the SSD's dropout acts in training, and where it is sampled at test time. Four networks
# serve the nine pairs in which no site is sampled that was not trained.
defaults:
  - override /study: feedback
  - override /policy: none

name: detector_train_dropout
placement: { train: all, test: all }
model:
  train_dropout: ${placement.train}
dropout: ${placement.test}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      placement: >-
        {train:none,test:none},{train:backbone,test:backbone},{train:backbone,test:none},
        {train:spatial,test:none},{train:spatial,test:spatial},{train:all,test:none},
        {train:all,test:backbone},{train:all,test:spatial},{train:all,test:all}
