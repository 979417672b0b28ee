# Overlay for few-shot models: UrbanSound8K as five training, two validation and three test classes.
data:
  class_path: UrbanSound8KDataModule
  init_args:
    val_classes: [car_horn, jackhammer]
    test_classes: [air_conditioner, children_playing, siren]
    n_way: 5
    test_ways: [3]
