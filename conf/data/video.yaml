# A video file, a folder of frames, a visible and thermal pair, or a folder of any of these.
_target_: vidoubt.data.footage.videos.read_videos
root: ???
modality: rgb # what a single video is: rgb or thermal
modalities: null # such as [thermal], to use one half of each pair; null takes those that all have
labels: null # a file-name pattern, such as "*.txt", looked up beside each video
label_format: mot # mot, camel, or corners (a line of x1 y1 x2 y2 for each frame)
first_frame: null # the labels' number for the first frame, 0 or 1; null is 1 unless they have a 0
classes: [person]
ids: null # such as {person: 1, car: 3}, each class's id in the label files; null is the format's
ignore: [] # ids whose boxes are dropped
shares: { train: 0, validation: 0, held_out: 1 } # all held out, for running a checkpoint
height: null # scales frames and boxes; null keeps the files' size
fps: null # null reads it from the file, and is 30 for folders
names: # words, or patterns of them, that tell a pair's halves apart; any letter case
  rgb: [visible, vis, visual, rgb, v]
  thermal: [thermal, ir, infrared, i, lwir]
