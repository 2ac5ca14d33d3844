spatial: true
