# @package _global_
# Where the forecaster's dropout acts in training, and where it is sampled at test time. Four networks
# serve the nine pairs in which no site is sampled that was not trained.
name: train_dropout
features: paper
baselines: [naive, entropy, u]
placement: { train: all, test: all }
model:
  train_dropout: ${placement.train}
dropout: ${placement.test}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      placement: >-
        {train:none,test:none},{train:encoder,test:encoder},{train:encoder,test:none},
        {train:forecaster,test:none},{train:forecaster,test:forecaster},{train:all,test:none},
        {train:all,test:encoder},{train:all,test:forecaster},{train:all,test:all}
