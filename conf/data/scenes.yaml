# Generated street scenes: needs no files.
_target_: vidoubt.data.generated.generate_scenes
seed: 0
videos: { train: 24, validation: 4, held_out: 10 }
frames: 50
size: [96, 192]
smoothing: 1 # side of the box filter; 1 is none
