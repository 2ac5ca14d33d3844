"""The command line and wandb."""
