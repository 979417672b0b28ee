# Supervised contrastive training (Khosla et al. 2020), tested with cosine prototypes.
model:
  class_path: SupervisedContrastive
  init_args:
    pooling: FeatureAttention
    head:
      class_path: MetaBaseline
      init_args: {learn_scale: false}
data:
  class_path: ESC50DataModule
  init_args: {batch_size: 60}
trainer:
  max_epochs: 45
  check_val_every_n_epoch: 5
