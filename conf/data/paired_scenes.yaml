# Generated street scenes in RGB and thermal, with box tracks: needs no files.
_target_: vidoubt.data.generated_footage.generate_footage
seed: 0
videos: { train: 24, validation: 4, held_out: 8 }
frames: 60 # at 15 a second
size: [128, 192]
modalities: [rgb, thermal]
conditions: [clear, night, hot, glare] # each role's videos take these in turn
