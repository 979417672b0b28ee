# Overlay for few-shot models: the transductive LaplacianShot (Ziko et al. 2020), which needs no training.
model:
  init_args:
    head: LaplacianShot
