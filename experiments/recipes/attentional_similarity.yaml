# Overlay: attentional similarity, for any of the chou_ models.
model:
  init_args:
    pooling: AttentionalSimilarity
