# Every few-shot method on the same 5-way episodes of ESC-50. Add --config nsynth or the like for another dataset.
configs:
  Classifier baseline: classifier_baseline
  SimpleShot: [classifier_baseline, simple_shot, &reuse {init_from: Classifier baseline, trainer.max_epochs: 0}]
  Baseline++: [classifier_baseline, baseline_plus_plus, *reuse]
  Ridge: [classifier_baseline, {model.head: Ridge}, *reuse]
  TIM: [classifier_baseline, tim, *reuse]
  BD-CSPN: [classifier_baseline, bd_cspn, *reuse]
  LaplacianShot: [classifier_baseline, laplacian_shot, *reuse]
  PT-MAP: [classifier_baseline, pt_map, *reuse]
  Meta-Baseline: [meta_baseline, {init_from: Classifier baseline}]
  FEAT: [feat, {init_from: Classifier baseline}]
  Supervised contrastive: supervised_contrastive
  MAML: maml
  Meta-Curvature: meta_curvature
  Prototypical CRNN: crnn
  Proto-Net: proto_net
  Proto-IA: proto_ia
  Proto-FA: proto_fa
  Proto-HA: proto_ha
  Siamese: chou_siamese
  Matching: chou_matching
  Relation: chou_relation
  SEN: chou_sen
  Prototypical + attentional similarity: [chou_prototypical, attentional_similarity]
  Best: best
options:
  data.test_ways: [5]
  data.test_episodes: 600  # MAML takes gradient steps in each
seeds: [0, 1, 2]
