spatial: 2
temporal: 3
alternate: true
