# Overlay: the training recipe of Wang 2022, chapter 3, in place of the fast one.
model:
  init_args:
    augment: Roll
    optimizer: adam
    lr: 1.0e-3
    weight_decay: 1.0e-4
    schedule: step
    head:
      init_args:
        sharpness: null
data:
  init_args:
    turns: false
    episodes_per_epoch: 280
trainer:
  max_epochs: 60
