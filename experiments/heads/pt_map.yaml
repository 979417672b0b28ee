# Overlay for few-shot models: the transductive PT-MAP (Hu et al. 2021), which needs no training.
model:
  init_args:
    head: PTMAP
