# The Matching network of Chou et al. 2019, on the fast recipe.
model:
  class_path: FewShot
  init_args:
    encoder: ChouCNN
    head:
      class_path: Matching
      init_args: {scale: 10}
data:
  class_path: ESC50DataModule
