# Overlay: NSynth, with its classes drawn in MetaAudio's proportions.
data:
  class_path: NSynthDataModule
