# @package _global_
# Shrinks any experiment to seconds, with each study's file in shrink/. The scores mean nothing.
limit: { values: 2 }
trainer: { epochs: 2, steps_per_epoch: 2 }
trials: 2
