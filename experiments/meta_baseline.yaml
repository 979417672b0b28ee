# The second stage of Meta-Baseline (Chen et al. 2021). Add --init_from with a model of classifier_baseline.
model:
  class_path: ProtoFA
  init_args:
    head: MetaBaseline
    lr: 3.0e-4
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 5
