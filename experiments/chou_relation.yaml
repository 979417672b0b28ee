# The Relation network of Chou et al. 2019, on the fast recipe.
model:
  class_path: FewShot
  init_args:
    encoder: ChouCNN
    head:
      class_path: Relation
      init_args: {global_pool: mean}
data:
  class_path: ESC50DataModule
  init_args:
    n_way: 5  # each pair of clips takes a pass of the head, so an episode has few
    turns: false
trainer:
  check_val_every_n_epoch: 5
