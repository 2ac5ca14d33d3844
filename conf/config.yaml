defaults:
  - _self_
  - data: scenes
  - model: small
  - trainer: default
  - meta: boosting
  - meta@baseline_meta: boosting
  - split: video
  - logger: wandb
  - experiment: segment_quality
  - debug: null

name: segment_quality
launch: ${now:%Y-%m-%d_%H-%M-%S_%f} # to the microsecond, so that no two launches share it
seed: 0
cache_dir: outputs/cache
workers: -1 # processes that fit meta models; -1 is one for each core

checkpoint: null # a trained forecaster, to skip training
strength: strong # or weak: the checkpoint after trainer.weak_epoch
horizon: 1 # how many frames ahead to forecast
dropout: none # where it is sampled: none, encoder, forecaster or all
trials: 10 # forecasts to average when dropout is sampled
stability_reference: first # or last: map Cj compares this block with the one j blocks away

cell_states: null # the paper's m; null is as many as the data has
history: 0 # the paper's T
max_history: 10 # the gap around test frames, and T of the u_history baseline
baselines: [naive, entropy, u, u_history]

limit: # for a quick try; null is no limit
  videos: null # of each role
  frames: null # of each video
  values: null # of each key that the experiment sweeps

tracker: # distances are pixels at 256x512, and scale with the frame
  c_near: 10
  c_over: 0.35
  c_dist: 100
  c_lin: 50
  lr: 5
  track_all: false # also track segments that have no interior

hydra:
  job:
    name: vidoubt
  run:
    dir: outputs/${name}/${launch}
  sweep:
    dir: ${hydra.run.dir}
    subdir: ${hydra.job.num}
  callbacks:
    launch:
      _target_: vidoubt.runs.cli.Launch
  help:
    app_name: vidoubt
    header: |
      vidoubt tells you when a video network is wrong, without ground truth.

        vidoubt -m experiment=quickstart
        vidoubt -m experiment=cell_states data=camvid data.root=PATH
        vidoubt -m experiment=segment_quality cell_states=0,3,9 history=0,5 meta=linear,boosting
