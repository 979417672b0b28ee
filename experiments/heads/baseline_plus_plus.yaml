# Overlay for few-shot models: Baseline++ (Chen et al. 2019), which needs no training.
model:
  init_args:
    head: BaselinePlusPlus
