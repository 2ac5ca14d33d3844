# Generated RGB clips of people in action, with their tubes: needs no files.
_target_: vidoubt.data.footage.generated.generate_actions
seed: 0
videos: { train: 120, validation: 12, held_out: 36 } # each split's clips take the 6 actions in turn
frames: 24 # at 15 a second
size: [160, 208]
camera_motion: 0.0 # from 0, a still camera, to 1: strong pan, zoom, shake and blur
