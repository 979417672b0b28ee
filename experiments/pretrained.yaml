# A frozen pretrained encoder with whitened prototypes; only the whitening is fitted.
model:
  class_path: FewShot
  init_args:
    features:
      class_path: Waveform
      init_args: {hop: 497}  # a crop of so many frames lasts as long as with log-mel
    encoder:
      class_path: Pretrained
      init_args: {source: openai/whisper-tiny}
    augment: Roll
    whitening: Whitening
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 0
