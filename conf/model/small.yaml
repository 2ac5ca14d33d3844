# Trains on a CPU in minutes.
context: 10 # input frames, and so blocks
features: [16, 16, 16] # of each level's cells, full resolution first
reach: [2, 4] # rows and columns by which labels may be moved; null draws them anew
train_dropout: none # or encoder, forecaster, all; `dropout` may sample within it
dropout_rate: 0.2
learning_rate: 0.006
