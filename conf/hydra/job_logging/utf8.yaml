# Hydra's default, whose file would have the system's code page on Windows.
defaults:
  - default

handlers:
  file:
    encoding: utf-8
