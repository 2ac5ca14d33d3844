accelerator: auto # cpu, cuda or mps
precision: auto # bf16-mixed where the hardware has bfloat16, else 32-true
epochs: 8
steps_per_epoch: 250
batch_size: 12
key_frames: 2 # of a window pass the CNN in training, and stand in for the others; null is all
crop: [208, 224] # rows and columns of a training crop, at most; null is the frame's size
zoom: [0.75, 1.3] # least and most
stored_frames: 40000 # at most about this many are decoded for training
validation_frames: 130 # windows, at most, evenly spread
