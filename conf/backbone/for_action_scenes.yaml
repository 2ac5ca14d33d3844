# The default with data=action_scenes.
defaults:
  - tiny
