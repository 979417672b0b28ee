# Candidate settings of the leaderboard's trained methods, on ten validation classes.
configs:
  Classifier baseline: classifier_baseline
  FEAT, temperature 64: [feat, {init_from: Classifier baseline, model.head.temperature: 64}]
  FEAT, temperature 16: [feat, {init_from: Classifier baseline, model.head.temperature: 16}]
  BD-CSPN, scale 10: [classifier_baseline, bd_cspn, {init_from: Classifier baseline, trainer.max_epochs: 0, model.head.scale: 10}]
  BD-CSPN, scale 1: [classifier_baseline, bd_cspn, {init_from: Classifier baseline, trainer.max_epochs: 0, model.head.scale: 1}]
  MAML, inner rate 0.05: [maml, {model.inner_lr: 0.05, trainer.max_epochs: 3, trainer.check_val_every_n_epoch: 3}]
  MAML, inner rate 0.2: [maml, {model.inner_lr: 0.2, trainer.max_epochs: 3, trainer.check_val_every_n_epoch: 3}]
overlays: [split_30_10_10]
options: {test: false, data.test_ways: [5], data.test_episodes: 200}
seeds: [0]
