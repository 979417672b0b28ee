# MCTA-CNN on IMFograms, without deltas or augmentation (Wang 2022, chapter 5).
model:
  class_path: MCTACNN
  init_args:
    features:
      class_path: IMFogram
      init_args: {frequency_scale: mel, mask_factor: 1.1, max_imfs: 30, smoothing: 2, compression: log1p}
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 50
