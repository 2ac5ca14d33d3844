# Over all steps of the run. With a T_max of your own, it steps once an epoch.
_target_: torch.optim.lr_scheduler.CosineAnnealingLR
_partial_: true
eta_min: 0.0
