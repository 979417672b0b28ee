# The log-mel control for mcta_imfogram: the same network and schedule.
model:
  class_path: MCTACNN
  init_args:
    features:
      class_path: DeltaLogMel
      init_args: {n_fft: 4096, hop: 3700, deltas: false}
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 50
