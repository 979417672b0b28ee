# Overlay: noiseESC-50. Add --data.noise_root DIRECTORY to use other noise than TUT 2016.
data:
  class_path: NoiseESC50DataModule
