# CBAM on MCTA-CNN's embedding, on the schedule of Wang 2022, chapter 2.
model:
  class_path: Supervised
  init_args:
    pooling: CBAM
    augment: Traditional
data:
  class_path: ESC50DataModule
trainer:
  max_epochs: 50
