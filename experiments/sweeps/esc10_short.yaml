# The baselines and augmentations of Wang 2022, chapter 2, shortened: one fold of a 16 kHz copy of ESC-10.
configs:
  MCTA-CNN: mcta
  TS-CNN10: ts_cnn10
  SENet: senet
  CBAM: cbam
  MCTA-CNN with SpecAugment: [mcta, specaugment]
  MCTA-CNN with mixup: [mcta, mixup]
  MCTA-CNN without augmentation: [mcta, no_augmentation]
overlays: [esc10, at_16khz]
options:
  model.schedule: one_cycle
  data.batch_size: 16
  trainer.max_steps: 160  # for all alike, as the traditional augmentation makes an epoch longer
seeds: [0]
folds: [1]
