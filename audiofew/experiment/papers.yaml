# How the papers ran each table, as options. An entry holds where its pattern is found in
# "SOURCE, table N on DATASET: METHOD", and later entries win. Options that a model lacks don't count.

- where: table ([12] |[34]\.)  # every few-shot table
  features:
    model.features: LogMel
    model.features.sample_rate: 16000
    model.features.n_fft: 2048
    model.features.hop: 497
    model.features.bands: 128
    model.features.compression: log1p
    model.features.deltas: false
  network:
    model.encoder.channels: [128, 256, 384]
    model.encoder.pools: [[8, 2], [8, 2], [2, 1]]
    model.pooling.norm: true
    model.pooling.relu: true
    model.whitening: null
  equation:
    model.head.equation: 3.6
  recipe:
    model.augment: Roll
    model.optimizer: adam
    model.lr: 0.001
    model.weight_decay: 0.0001
    model.schedule: step
    model.head.sharpness: null
    data.n_shot: 5
    data.turns: false
    data.episodes_per_epoch: 280
    trainer.max_epochs: 60
    trainer.max_steps: -1
    trainer.limit_train_batches: null
- where: table 3\.[12]
  equation: {model.head.equation: 3.5}
- where: table 4\.1
  recipe: {model.consistency: 1.0, trainer.max_epochs: 100}
- where: Chou
  recipe: {model.optimizer: sgd, model.lr: 0.01}

- where: table [25]\.  # every supervised table
  features:
    model.features.sample_rate: 44100
    model.features.n_fft: 1024
    model.features.hop: 512
    model.features.bands: 128
    model.features.compression: db
    model.features.deltas: true
  recipe:
    model.optimizer: adam
    model.lr: 0.001
    model.weight_decay: 0.0
    model.schedule: plateau
    data.batch_size: 50
    data.val_fold: null
    trainer.max_epochs: 50
    trainer.max_steps: -1
    trainer.limit_train_batches: null
- where: table (2\.[134]|5\.1)
  network: {model.encoder.channels: 512}
- where: table (2\.[34]|5\.1)
  recipe: {model.augment: Augmentation, model.mixup: 0.0}
- where: table 2\.3 on ESC
  recipe: {model.augment: Traditional}
- where: UrbanSound8K
  features: {model.features.n_fft: 1764, model.features.hop: 882}
- where: DCASE
  features: {model.features.sample_rate: 48000}
- where: log-mel 4096
  features: {model.features.n_fft: 4096, model.features.hop: 3700, model.features.deltas: false}
- where: IMFogram
  features: {model.features.window: 2000, model.features.hop: 1000, model.features.decomposition: fif}
