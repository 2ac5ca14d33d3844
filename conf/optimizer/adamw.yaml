# model.learning_rate and model.weight_decay apply.
_target_: torch.optim.AdamW
_partial_: true
