# CAMEL: a folder for each sequence, with visible or thermal frames, or both, and box tracks.
_target_: vidoubt.data.footage.camel.read_camel
root: ???
modalities: null # such as [thermal]; null takes those that all used sequences have
classes: [person, bicycle, car, dog] # a shorter list drops the others' boxes
ids: { person: 1, bicycle: 2, car: 3, dog: 18 } # each class's id in the label files
ignore: [] # ids whose boxes are dropped; any other id is an error
sequences: # those in no list are unused; null shares all of them out
  train: [1, 3, 6, 7, 10, 12, 13, 14, 17, 19]
  validation: [8, 16]
  held_out: [4, 5, 9]
shares: { train: 0.65, validation: 0.15, held_out: 0.2 } # where sequences is null
height: null # scales frames and boxes; null keeps the files' size
fps: 30 # null reads it from video files
labels_from: thermal # whose label file counts when both modalities are used
first_frame: null # the labels' number for the first frame, 0 or 1; null is 1 unless they have a 0
# Name patterns, in any letter case.
sequence_names: ["seq*[0-9]*"]
frame_names: { rgb: ["*vis*", "*rgb*"], thermal: ["ir*", "*[!a-z]ir*", "*thermal*", "*infrared*"] }
label_names: { rgb: ["*vis.txt", "*visual.txt", "*rgb.txt"], thermal: ["*ir.txt", "*thermal.txt"] }
