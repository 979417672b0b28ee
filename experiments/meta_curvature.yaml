# First-order Meta-Curvature (Park and Oliva 2019), on a small network, as each episode takes several passes.
model:
  class_path: MetaCurvature
  init_args:
    encoder:
      class_path: ProtoCNN
      init_args:
        channels: [64, 64, 64]
    augment:
      class_path: Perturb
      init_args: {crop: 160}
    inner_lr: 0.2
data:
  class_path: ESC50DataModule
  init_args:
    n_way: 5
    n_shot: 1
    n_query: 3
    turns: false
    episodes_per_epoch: 200
    test_ways: [5]
    test_episodes: 600
    val_episodes: 100
trainer:
  check_val_every_n_epoch: 10
