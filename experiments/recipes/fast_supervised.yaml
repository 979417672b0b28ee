# Overlay for supervised models: the fast recipe, on crops of 128 frames, in place of the dissertation's.
model:
  init_args:
    augment:
      class_path: Perturb
      init_args: {crop: 128}
    optimizer: adamw
    lr: 2.0e-3
    weight_decay: 0.05
    schedule: one_cycle
data:
  init_args: {batch_size: 32}
trainer:
  max_epochs: 80
