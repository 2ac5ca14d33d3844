# Whole frames, and about as many clips an epoch as the paper has training images.
defaults:
  - default

steps_per_epoch: 15000
batch_size: 2
crop: null
validation_clips: 500
