accelerator: auto # cpu, cuda or mps
precision: auto # bf16-mixed where the hardware has bfloat16, else 32-true
epochs: 18 # the last gives the strong checkpoint
weak_epoch: 4
steps_per_epoch: 250
batch_size: 4
crop: [32, 48] # rows and columns of a training clip; null is the whole frame
validation_clips: 12
