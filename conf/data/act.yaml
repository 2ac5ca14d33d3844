# Action clips with a ground-truth pickle in ACT's layout. The base of jhmdb, ucf_sports and ucf101.
_target_: vidoubt.data.footage.act.read_act
root: ???
pickle: ??? # under root, or absolute
folders: [Frames, videos] # where each clip's folder of frames or video file is looked up, in turn
split: 1 # which of the pickle's training and test lists
classes: null # null takes those that have clips on disk
validation: 0.15 # share of each class's training clips, in whole source videos
source: null # finds (?P<source>...) in a clip's name; with null, each clip is its own source video
height: null # scales frames and boxes; null keeps the files' size
fps: 30
