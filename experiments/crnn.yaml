# Prototypes on MetaAudio's CRNN (Heggan et al. 2022), with its 313 frames per clip.
model:
  class_path: FewShot
  init_args:
    features:
      class_path: LogMel
      init_args: {n_fft: 1024, hop: 256}
    encoder: CRNN
    pooling: LastFrame
    augment:
      class_path: Perturb
      init_args: {crop: 313}
data:
  class_path: ESC50DataModule
