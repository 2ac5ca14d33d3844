# Hydra's Optuna sweeper, set to optimise `objective` in the direction that is better.
defaults:
  - sampler: tpe
  - _self_

_target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
direction: ${vidoubt.direction:${study._target_},${objective}}
n_trials: 20
n_jobs: 1 # trials asked for at once; raise it with a parallel launcher
max_failure_rate: 1.0 # a failed job is reported, and counts as the worst value
storage: null # such as sqlite:///search.db, to go on with a search later
study_name: ${name}
params: null
custom_search_space: null
sampler:
  seed: 0
