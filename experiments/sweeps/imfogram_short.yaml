# Table 5.1's comparison, shortened: one fold of a 16 kHz copy of ESC-50, one seed, eight epochs.
# The windows last as long as the dissertation's at 44.1 kHz, so the spectrograms have its sizes.
# The IMFogram has the component's defaults, not those of mcta_imfogram.
configs:
  IMFogram:
    - mcta_imfogram
    - model.features: {window: 726, hop: 363, frequency_scale: linear, mask_factor: 1.6, max_imfs: 15,
                       smoothing: 0, compression: db}
  Log-mel: [mcta_imfogram_control, {model.features.n_fft: 1486, model.features.hop: 1342}]
overlays: [at_16khz]
options:
  model.schedule: one_cycle
  data.batch_size: 16
  trainer.max_epochs: 8
seeds: [0]
folds: [1]
