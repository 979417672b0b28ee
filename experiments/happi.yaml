# HAPPi: Proto-HA under the Pi-model, on noiseESC-50 split 30/10/10, on the fast recipe.
model:
  class_path: HAPPi
data:
  class_path: NoiseESC50DataModule
  init_args:
    val_classes: [breathing, clock_alarm, coughing, crackling_fire, hen,
                  door_wood_creaks, frog, keyboard_typing, sea_waves, siren]
