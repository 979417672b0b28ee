# Overlay for supervised models: SpecAugment as the only augmentation.
model:
  init_args:
    augment: SpecAugment
