# Our best few-shot model on three random class splits of ESC-50, on half of its schedule.
configs:
  Best: best
grid:
  data.split_seed: [1, 2, 3]
options:
  trainer.max_epochs: 140
  trainer.check_val_every_n_epoch: 140
seeds: [0]
