# Our best from-scratch few-shot model: whole-class training, three layers' averages, texture, whitening, ridge.
model:
  class_path: WholeClass
  init_args:
    encoder:
      class_path: ProtoCNN
      init_args:
        channels: [48, 96, 224, 448]
        pools: [[4, 2], [4, 2], [4, 1], [2, 1]]
        regions: [4, 4, 2]
    pooling: FeatureAttention
    texture: Texture
    whitening:
      class_path: Whitening
      init_args: {shrinkage: 16.0, lead: 1.4, unit: false}
    head:
      class_path: Ridge
      init_args: {least_shots: 2}
    pretext:
      init_args: {sharpness: 12}
    lr: 3.0e-3
    weight_decay: 0.05
data:
  class_path: ESC50DataModule
  init_args: {batch_size: 60}
trainer:
  max_epochs: 280
  check_val_every_n_epoch: 280  # five classes are too few to select a checkpoint, so the last epoch is kept
