# Another network's softmax as one .npy file a frame. The ConvLSTM is skipped.
_target_: vidoubt.data.softmax.read_npy
root: ???
labels: null # the folder of label PNGs; null looks beside the arrays
classes: null # a count or a list of names; null takes the count from the files
ignore: [255] # ids that mean "unlabelled"
mapping: null # such as {1: 0, 2: 1}, from id to class; null makes each id its own class
check_ids: true # refuse ids that are shifted or swapped against the softmax
stills: null # true, false or the folders of unrelated images; null goes by the names
class_axis: 0
