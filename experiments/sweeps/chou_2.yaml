# Chou et al. 2019, table 2: five heads on noiseESC-50, without and with attentional similarity.
configs:
  Siamese: chou_siamese
  Siamese + attentional similarity: [chou_siamese, attentional_similarity]
  Matching: chou_matching
  Matching + attentional similarity: [chou_matching, attentional_similarity]
  Relation: chou_relation
  Relation + attentional similarity: [chou_relation, attentional_similarity]
  SEN: chou_sen
  SEN + attentional similarity: chou_sen_attention
  Prototypical: chou_prototypical
  Prototypical + attentional similarity: [chou_prototypical, attentional_similarity]
overlays: [noise]
seeds: [0, 1, 2]
