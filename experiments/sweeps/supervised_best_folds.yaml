# Our best classifier on each of the five folds of ESC-50.
configs:
  Supervised best: supervised_best
seeds: [0]
folds: [1, 2, 3, 4, 5]
