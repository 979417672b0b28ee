# As chou_1, but Matching has no temperature, Relation ends with a maximum, and SEN has one branch.
configs:
  Siamese: chou_siamese
  Siamese + attentional similarity: [chou_siamese, attentional_similarity]
  Matching: [chou_matching, {model.head.scale: 1}]
  Matching + attentional similarity: [chou_matching, attentional_similarity, {model.head.scale: 1}]
  Relation: [chou_relation, {model.head.global_pool: max}]
  Relation + attentional similarity: [chou_relation, attentional_similarity, {model.head.global_pool: max}]
  SEN: chou_sen
  SEN + attentional similarity: [chou_sen, attentional_similarity]
  Prototypical: chou_prototypical
  Prototypical + attentional similarity: [chou_prototypical, attentional_similarity]
seeds: [0]
