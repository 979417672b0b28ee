# Overlay for supervised models: no augmentation.
model:
  init_args:
    augment: Augmentation
