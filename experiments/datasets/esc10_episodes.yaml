# Overlay for few-shot models: ESC-10 as five training, two validation and three test classes.
data:
  class_path: ESC10DataModule
  init_args:
    val_classes: [clock_tick, sea_waves]
    test_classes: [chainsaw, dog, sneezing]
    n_way: 5
    test_ways: [3]
