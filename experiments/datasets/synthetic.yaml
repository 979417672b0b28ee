# Overlay: generated sounds, which need no download.
data:
  class_path: SyntheticDataModule
