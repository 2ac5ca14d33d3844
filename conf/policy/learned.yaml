# A learned probability of being true, for the bits that the region would cost, >= th_worth.
name: learned
