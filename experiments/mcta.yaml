# MCTA-CNN, on the schedule of Wang 2022, chapter 2.
model:
  class_path: MCTACNN
  init_args:
    augment: Traditional
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 50
