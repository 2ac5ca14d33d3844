"""The stage cache and the stored formats."""
