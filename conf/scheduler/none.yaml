# The learning rate stays as it is.
