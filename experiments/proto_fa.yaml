# Proto-FA: feature-level attention, on the fast recipe.
model:
  class_path: ProtoFA
data:
  class_path: ESC50DataModule
