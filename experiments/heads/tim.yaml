# Overlay for few-shot models: the transductive TIM (Boudiaf et al. 2020), which needs no training.
model:
  init_args:
    head: TIM
