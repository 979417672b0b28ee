# Wang 2022, table 2.3: six models on ESC-50. Add --config esc10 for ESC-10.
configs:
  MCTA-CNN: mcta
  Single-channel: mcta_single_channel
  Non-attention: mcta_non_attention
  TS-CNN10: ts_cnn10
  SENet: senet
  CBAM: cbam
seeds: [0, 1, 2]
folds: [1, 2, 3, 4, 5]
