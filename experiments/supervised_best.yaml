# Our own from-scratch classifier: the components of `best`, with kernel ridge regression on whole clips.
model:
  class_path: WholeClassSupervised
  init_args:
    features: LogMel
    encoder:
      class_path: ProtoCNN
      init_args:
        channels: [32, 80, 192, 384]
        pools: [[4, 2], [4, 2], [4, 1], [2, 1]]
        regions: [4, 4, 2]
    pooling: FeatureAttention
    texture: Texture
    shrinkage: 12.0
    head: KernelClassifier
    penalty: 0.1
    augment: Perturb
    pretext:
      init_args: {sharpness: 12}
    optimizer: adamw
    lr: 3.0e-3
    weight_decay: 0.05
    schedule: one_cycle
data:
  class_path: ESC50DataModule
  init_args: {batch_size: 60}
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 100
