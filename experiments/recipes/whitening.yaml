# Overlay: whiten a few-shot model's embeddings by the spread within its training classes.
model:
  init_args:
    whitening: Whitening
