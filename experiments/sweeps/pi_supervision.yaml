# Which branch of the Pi-model should have the cross-entropy? HAPPi, shortened, on validation classes.
configs:
  HAPPi: happi
grid:
  model.supervise: [both, noisy, clean]
options:
  test: false
  trainer.max_epochs: 4
seeds: [0]
