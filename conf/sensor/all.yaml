spatial: true
temporal: true
alternate: true
