"""Meta models, which predict a segment's quality: history windows, splits, fits, calibration."""
