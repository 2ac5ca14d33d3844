# View a whole sweep with: tensorboard --logdir SWEEP_FOLDER
_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: ${hydra:runtime.output_dir}
default_hp_metric: false
