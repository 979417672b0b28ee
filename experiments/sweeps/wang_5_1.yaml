# Wang 2022, table 5.1: IMFogram against log-mel on ESC-50.
configs:
  IMFogram: mcta_imfogram
  Log-mel: mcta_imfogram_control
seeds: [0, 1, 2]
folds: [1, 2, 3, 4, 5]
