# Table 5.1's comparison on the full schedule, but on one fold and with one seed.
configs:
  IMFogram: mcta_imfogram
  Log-mel: mcta_imfogram_control
seeds: [0]
folds: [1]
