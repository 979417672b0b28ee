# Frozen pretrained encoders on ESC-50's test classes, with the mean over time and prototypes.
configs:
  Whisper-tiny, whitened: pretrained
  Whisper-tiny: [pretrained, {model.whitening: null}]
  wav2vec 2.0 base, first 2 layers:
    - pretrained
    - {model.whitening: null, model.encoder.source: facebook/wav2vec2-base-960h, model.encoder.layers: 2}
options:
  data.val_classes: []
seeds: [0]
