# @package _global_
# Shrinks any experiment to seconds, with each study's file in shrink/. The scores mean nothing.
limit: { values: 2 }
