# MCTA-CNN and its two ablations, shortened: one fold of a 16 kHz copy of ESC-50, and 2 of 50 epochs.
configs:
  MCTA-CNN: mcta
  Single-channel: mcta_single_channel
  Non-attention: mcta_non_attention
overlays: [at_16khz]
options:
  model.schedule: one_cycle
  data.batch_size: 16
  trainer.max_epochs: 2
seeds: [0]
folds: [1]
