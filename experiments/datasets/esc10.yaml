# Overlay: ESC-10.
data:
  class_path: ESC10DataModule
