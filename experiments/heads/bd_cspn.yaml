# Overlay for few-shot models: the transductive BD-CSPN (Liu et al. 2020), which needs no training.
model:
  init_args:
    head: BDCSPN
