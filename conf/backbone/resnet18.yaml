architecture: resnet18 # timm's name
weights: a1_in1k # timm's tag, a file, or null for a random start
s1l0: false # stride 1 in the first convolution: finer maps, at about four times the cost
frozen: [conv1, bn1, layer1] # parts that keep their pretrained weights
options: {} # more arguments for timm.create_model
