# @package _global_
# Where ACT's dropout acts in training, and where it is sampled at test time. Four networks
# serve the nine pairs in which no site is sampled that was not trained.
defaults:
  - override /study: action_feedback
  - override /policy: none

name: action_train_dropout
placement: { train: all, test: all }
model:
  train_dropout: ${placement.train}
dropout: ${placement.test}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      placement: >-
        {train:none,test:none},{train:temporal,test:temporal},{train:temporal,test:none},
        {train:spatial,test:none},{train:spatial,test:spatial},{train:all,test:none},
        {train:all,test:temporal},{train:all,test:spatial},{train:all,test:all}
