spatial: 2
