# Lower the learning rate when the validation score stops rising.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
_partial_: true
factor: 0.3
patience: 1 # validations without a gain
