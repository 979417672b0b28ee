# The prototypical network with attentional similarity, for as many steps as fit into six minutes.
configs:
  Prototypical + attentional similarity: [chou_prototypical, attentional_similarity]
options:
  trainer.max_epochs: 14
seeds: [0]
