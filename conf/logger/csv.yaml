# Writes lightning_logs/<network>/metrics.csv and lightning_logs/scores/ in each job's folder.
_target_: pytorch_lightning.loggers.CSVLogger
save_dir: ${hydra:runtime.output_dir}
