# @package _global_
# One job, unless the command line sweeps it.
