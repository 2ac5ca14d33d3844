# In place of Hydra's own: the same grid of jobs, but one that is lost does not end the sweep.
_target_: vidoubt.cli.sweeper.Sweeper
max_batch_size: null
params: null
