_target_: vidoubt.meta.linear.Linear
penalties: [0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001] # L1, beside the mean loss; validation chooses
