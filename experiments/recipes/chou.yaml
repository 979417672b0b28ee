# Overlay: the training recipe of Chou et al. 2019. Their step had five episodes of one query; this, one of five.
model:
  init_args:
    augment: Roll
    optimizer: sgd
    lr: 0.01
    weight_decay: 1.0e-4
    schedule: step
data:
  init_args:
    n_way: 5
    turns: false
    episodes_per_epoch: 280
trainer:
  max_epochs: 60
