spatial: 2
temporal: 3
