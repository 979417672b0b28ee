# Candidate settings of three of Chou's heads, on ten validation classes.
configs:
  Matching, softmax: [chou_matching]
  Matching, softmax + attention: [chou_matching, attentional_similarity]
  Matching, sum: [chou_matching, {model.head.aggregation: sum}]
  Matching, sum + attention: [chou_matching, attentional_similarity, {model.head.aggregation: sum}]
  Relation, max: [chou_relation, {model.head.global_pool: max}]
  Relation, mean: [chou_relation, {model.head.global_pool: mean}]
  Relation, mean + attention: [chou_relation, attentional_similarity, {model.head.global_pool: mean}]
  Relation, mean, whole clips + attention:
    [chou_relation, attentional_similarity, {model.head.global_pool: mean, model.augment.crop: 160}]
  SEN: chou_sen
  SEN, two branches + attention: chou_sen_attention
  SEN, two branches, mean weights + attention: [chou_sen_attention, {model.head.weight_normalization: mean}]
  Siamese: chou_siamese
  Siamese + attention: [chou_siamese, attentional_similarity]
  Siamese, whole clips + attention: [chou_siamese, attentional_similarity, {model.augment.crop: 160}]
overlays: [split_30_10_10]
options: {test: false}
seeds: [0]
