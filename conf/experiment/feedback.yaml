# @package _global_
# The feedback imager. One job, unless the command line sweeps it.
defaults:
  - override /study: feedback

name: feedback
uncertainty: auto # moments, unless trials, dropout or merge ask for sampling
trials: null
