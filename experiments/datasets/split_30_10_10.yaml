# Overlay: ESC-50's standard test classes, with five training classes moved to validation.
data:
  init_args:
    val_classes: [breathing, clock_alarm, coughing, crackling_fire, hen,
                  door_wood_creaks, frog, keyboard_typing, sea_waves, siren]
