# The paper's size: five cells in each half, 64 features in the last. Wants a GPU.
defaults:
  - small

features: [64, 64, 64, 64, 64]
reach: null
learning_rate: 0.001
