# Overlay for supervised models: mixup as the only augmentation.
model:
  init_args:
    augment: Augmentation
    mixup: 0.2
