# Wang 2022, table 2.4: five models on DCASE 2018 and 2019.
configs:
  MCTA-CNN: mcta
  Single-channel: mcta_single_channel
  Non-attention: mcta_non_attention
  TS-CNN10: ts_cnn10
  Atrous-CNN: atrous_cnn
grid:
  data.year: [2018, 2019]
overlays: [dcase2019, no_augmentation]
seeds: [0, 1, 2]
