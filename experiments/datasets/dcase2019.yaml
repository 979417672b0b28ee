# Overlay for supervised models: DCASE 2019 task 1A, at its own rate and on its official split.
model:
  init_args:
    features:
      init_args: {sample_rate: 48000}
data:
  class_path: DCASEDataModule
  init_args: {year: 2019}
