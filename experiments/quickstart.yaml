# Proto-HA on generated sounds: no download, and about a minute on two cores.
model:
  class_path: ProtoHA
data:
  class_path: SyntheticDataModule
  init_args:
    episodes_per_epoch: 40
trainer:
  max_epochs: 3
