# Candidate changes to `best`, on ten validation classes and half of its schedule. It needs audio at 44.1 kHz.
configs:
  Best: best
  Longer crops: [best, {model.augment.crop: 96}]
  Plain classes: [best, {model.pretext.band_shifts: [0], model.pretext.reverse: false}]
  At 44.1 kHz: [best, at_44khz]
overlays: [split_30_10_10]
options: {test: false, trainer.max_epochs: 140, trainer.check_val_every_n_epoch: 140}
seeds: [0]
