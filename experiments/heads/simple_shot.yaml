# Overlay for few-shot models: SimpleShot (Wang et al. 2019), which needs no training.
model:
  init_args:
    head: SimpleShot
