# Candidate fast recipes for MCTA-CNN: trained on folds 3 to 5, and validated on fold 2.
configs:
  Fast: [mcta, fast_supervised]
  Mixup: [mcta, fast_supervised, {model.mixup: 0.2}]
  Longer crops: [mcta, fast_supervised, {model.augment.crop: 216, trainer.max_epochs: 48}]
  Log1p: [mcta, fast_supervised, {model.features.compression: log1p}]
options: {test: false, data.val_fold: 2, trainer.check_val_every_n_epoch: 16}
seeds: [0]
folds: [1]
