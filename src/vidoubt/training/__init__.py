"""The Trainer, data modules, callbacks, optimisers and DDP."""
