# Proto-Net: the mean over time and plain prototypes, on the fast recipe.
model:
  class_path: ProtoNet
data:
  class_path: ESC50DataModule
