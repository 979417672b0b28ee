# Wang 2022, table 2.3: six models on UrbanSound8K.
configs:
  MCTA-CNN: mcta
  Single-channel: mcta_single_channel
  Non-attention: mcta_non_attention
  TS-CNN10: ts_cnn10
  SENet: senet
  CBAM: cbam
overlays: [urbansound8k, no_augmentation]
seeds: [0, 1, 2]
folds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
