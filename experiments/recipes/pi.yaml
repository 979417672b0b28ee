# Overlay: the Pi-model objective on noiseESC-50, for the few-shot model named before it.
model:
  init_args:
    consistency: 1.0
data:
  class_path: NoiseESC50DataModule
