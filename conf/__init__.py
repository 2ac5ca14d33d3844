"""Hydra configs, shipped as the package `vidoubt.conf`."""
