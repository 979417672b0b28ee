# Candidate schedules for HAPPi, on its ten validation classes.
configs:
  HAPPi: happi
grid:
  trainer.max_epochs: [10, 20, 40]
options: {test: false}
seeds: [0]
