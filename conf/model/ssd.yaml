top_down: 96 # channels of a path from coarse maps to fine ones; null is the paper's plain SSD
anchor_sizes: [10, 45, 90, 135, 180, 225, 270] # at 300 px; a level lies between two of them
anchor_ratios: [1, 2, 0.5] # width over height
match_iou: 0.5
negatives_per_positive: 3
learn_variance: true # needed for uncertainty=data
train_dropout: backbone # or none, spatial, all; `dropout` may sample within it
dropout_rate: 0.2
dropout_channels: false # drop whole channels instead of single features
learning_rate: 0.002
backbone_rate: 0.25 # the backbone's share of the learning rate
weight_decay: 0.05
