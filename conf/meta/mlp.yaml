_target_: vidoubt.meta.neural.MLP
hidden: 50
learning_rate: 0.003
weight_decay: 0.0003
batch_size: 128
epochs: 100
patience: 8 # epochs without a better validation loss before training stops
