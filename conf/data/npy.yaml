# Another network's softmax as one .npy file a frame. The ConvLSTM is skipped.
_target_: vidoubt.data.softmax.read_npy
root: ???
labels: null # the folder of label PNGs; null looks beside the arrays
classes: null # a count or a list of names; null takes the count from the files
ignore: [255] # ids that mean "unlabelled"
class_axis: 0
