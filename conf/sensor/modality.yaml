alternate: true
