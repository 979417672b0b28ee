# Overlay for the pretrained config: fine-tune the encoder on episodes.
model:
  init_args:
    encoder:
      init_args: {frozen: false}
    lr: 1.0e-4
trainer:
  max_epochs: 3
