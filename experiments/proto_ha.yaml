# Proto-HA: feature-level and instance-level attention, on the fast recipe.
model:
  class_path: ProtoHA
data:
  class_path: ESC50DataModule
