accelerator: auto # cpu, cuda or mps
precision: auto # bf16-mixed where the hardware has bfloat16, else 32-true
epochs: 16
steps_per_epoch: 250
batch_size: 12
crop: [192, 192] # rows and columns of a training crop, at most; null is the frame's size
zoom: [0.6, 1.8] # least and most
frame_step: 2 # train on every second frame; the one before stands in for a held background
validation_frames: 130 # at most about this many, evenly spread
