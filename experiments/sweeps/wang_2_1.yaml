# Wang 2022, table 2.1: three augmentations on ESC-50. Add --config esc10 for ESC-10.
configs:
  Traditional: mcta
  SpecAugment: [mcta, specaugment]
  Mixup: [mcta, mixup]
seeds: [0, 1, 2]
folds: [1, 2, 3, 4, 5]
