# Overlay: Speech Commands, with its classes drawn in MetaAudio's proportions.
data:
  class_path: SpeechCommandsDataModule
