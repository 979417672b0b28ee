# Wang 2022, table 2.2: augmentation, dropout and hidden channels on ESC-50. Add --config esc10 for ESC-10.
configs:
  Augmented: mcta
  Not augmented: [mcta, no_augmentation]
grid:
  model.head.dropout: [0.0, 0.3]
  model.encoder.channels: [512, 1024]
seeds: [0, 1, 2]
folds: [1, 2, 3, 4, 5]
