# Whole videos held out in turn or, with under three, stretches of time.
_target_: vidoubt.meta.splits.VideoSplit
count: 10
gap: ${max_history}
validation: 0.15 # share of the frames left for fitting
