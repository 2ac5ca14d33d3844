# The score, for the bits that the region would cost, >= th_worth.
name: thrifty
