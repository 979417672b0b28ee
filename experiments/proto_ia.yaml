# Proto-IA: instance-level attention (add --model.head.equation 3.5 for the earlier form), on the fast recipe.
model:
  class_path: ProtoIA
data:
  class_path: ESC50DataModule
