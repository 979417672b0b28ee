# MCTA-CNN and its two ablations on ESC-50, on the fast recipe.
configs:
  MCTA-CNN: mcta
  Single-channel: mcta_single_channel
  Non-attention: mcta_non_attention
overlays: [fast_supervised]
seeds: [0]
folds: [1]
