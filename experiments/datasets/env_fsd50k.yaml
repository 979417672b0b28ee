# Overlay: Env-FSD50K, with ten validation and twenty test classes.
data:
  class_path: EnvFSD50KDataModule
