# Overlay: train on clean episodes with two of five support clips noisy; test on noiseESC-50.
data:
  class_path: NoiseESC50DataModule
  init_args:
    train_on: mixed
