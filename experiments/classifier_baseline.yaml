# A cosine classifier of the training classes, tested with prototypes. Other heads reuse its encoder.
model:
  class_path: WholeClass
  init_args:
    pooling: FeatureAttention
    head: Prototypes
    pretext:
      init_args: {band_shifts: [0], reverse: false, mixup: 0, sharpness: 12}
data:
  class_path: ESC50DataModule
  init_args: {batch_size: 60}
trainer:
  max_epochs: 90
  check_val_every_n_epoch: 10
