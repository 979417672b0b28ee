# The bundled encoder: all of ESC-50 and generated sounds, in a network small enough to search hours.
model:
  class_path: WholeClass
  init_args:
    features:
      class_path: LogMel
      init_args: {n_fft: 800, hop: 320, bands: 96, boost: 100000}
    encoder:
      class_path: ProtoCNN
      init_args:
        channels: [24, 48, 128, 384]
        pools: [[4, 2], [4, 1], [3, 2], [2, 1]]
        regions: [0, 3, 2]
    pooling: OrderedAttention
    whitening: Whitening
    head: Ridge
    augment:
      class_path: Perturb
      init_args: {crop: 64, shift_bands: 2, mask_bands: 12}
    pretext:
      init_args: {band_shifts: [0], reverse: false, mixup: 0.2, sharpness: 16}
    lr: 3.0e-3
    weight_decay: 0.05
data:
  class_path: WidenedESC50DataModule
  init_args: {batch_size: 64, classes: 2000}
trainer:
  max_epochs: 24
  check_val_every_n_epoch: 24
