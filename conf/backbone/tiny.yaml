# A narrow ResNet-10 that learns generated scenes from a random start in minutes.
architecture: resnet18 # timm's name
weights: null
s1l0: false # stride 1 in the first convolution: finer maps, at about four times the cost
frozen: []
options: { layers: [1, 1, 1, 1], channels: [32, 48, 64, 96], stem_type: deep, stem_width: 16 }
