# Overlay for supervised models: features at 16 kHz, for a copy of a dataset at that rate.
model:
  init_args:
    features:
      init_args: {sample_rate: 16000}
