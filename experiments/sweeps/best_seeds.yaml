# Our best few-shot model on the usual ESC-50 classes, over three seeds.
configs:
  Best: best
seeds: [0, 1, 2]
