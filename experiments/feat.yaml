# The second stage of FEAT (Ye et al. 2020). Add --init_from with a model of classifier_baseline.
model:
  class_path: ProtoFA
  init_args:
    head: FEAT
    lr: 3.0e-4
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 5
