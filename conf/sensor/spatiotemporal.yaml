spatial: true
temporal: true
