# Overlay for few-shot models: DCASE task 1A as five training, two validation and three test classes.
data:
  class_path: DCASEDataModule
  init_args:
    val_classes: [public_square, tram]
    test_classes: [bus, park, shopping_mall]
    n_way: 5
    test_ways: [3]
