# @package _global_
# The feedback imager with ACT. One job, unless the command line sweeps it.
defaults:
  - override /study: action_feedback

name: action_feedback
uncertainty: auto # moments, unless trials, dropout or merge ask for sampling
trials: null
