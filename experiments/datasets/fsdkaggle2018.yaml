# Overlay: FSDKaggle2018, with its classes drawn in MetaAudio's proportions.
data:
  class_path: FSDKaggle2018DataModule
