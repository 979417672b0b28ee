# Overlay for few-shot models and supervised_best: log-mel features up to 22 kHz, at the same frame rate.
model:
  init_args:
    features:
      init_args: {sample_rate: 44100, n_fft: 4096, hop: 1370}
