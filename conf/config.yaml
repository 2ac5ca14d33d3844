defaults:
  - _self_
  - study: segment_quality
  - logger: wandb
  - experiment: segment_quality
  - debug: none
  - optional shrink: ${debug}_${study}
  - override hydra/job_logging: utf8

name: study # of the folder under outputs/, and of the report
launch: ${now:%Y-%m-%d_%H-%M-%S_%f} # to the microsecond, so that no two launches share it
seed: 0
cache_dir: outputs/cache
workers: -1 # processes that fit meta models; -1 is one for each core
objective: null # a validation score, such as val_auroc, to choose by and to return to a sweeper
then: null # an experiment to run once this one has ended

limit: # for a quick try; null is no limit
  videos: null # of each role
  frames: null # of each video
  values: null # of each key that the experiment sweeps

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
      _target_: vidoubt.cli.launch.Launch
  help:
    app_name: vidoubt
    header: |
      vidoubt tells you when a video network is wrong, without ground truth.

        vidoubt -m experiment=quickstart
        vidoubt -m experiment=cell_states data=camvid data.root=PATH
        vidoubt -m experiment=segment_quality cell_states=0,3,9 history=0,5 meta=linear,boosting
        vidoubt -m experiment=feedback data=camel data.root=PATH policy.th_high=0.5,0.7,0.9
        vidoubt experiment=feedback --help

      Other commands, each with its own --help:

        vidoubt check data=camel data.root=PATH    check and summarise a data folder
        vidoubt report SWEEP_FOLDER...             rebuild a report, or join several sweeps
        vidoubt cache [prune]                      list the cache with its sizes, or prune it
        vidoubt review MODEL FOLDER                rank frames that have no labels
    template: |
      ${hydra.help.header}
      == Groups: choose with group=option ==

      ${vidoubt.groups:}

      == Config: override with key=value ==

      $CONFIG
