# Overlay for supervised models: UrbanSound8K, with the dissertation's 40 ms windows.
model:
  init_args:
    features:
      init_args: {n_fft: 1764, hop: 882}
data:
  class_path: UrbanSound8KDataModule
