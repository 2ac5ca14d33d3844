# Generated street scenes in RGB and thermal, with box tracks: needs no files.
_target_: vidoubt.data.footage.generated.generate_footage
seed: 0
videos: { train: 40, validation: 8, held_out: 16 }
frames: 40 # at 15 a second
size: [256, 336]
modalities: [rgb, thermal]
conditions: [clear, night, hot, glare] # each split's videos take these in turn
