# Rows drawn at random. It flatters every model; use it only to reproduce the paper.
_target_: vidoubt.meta.splits.RandomSplit
count: 10
rows: 38000
validation: 0.1
test: 0.2
seed: ${seed}
