# For W&B's own sweeps: `wandb sweep experiments/wandb/agent.yaml`, then `wandb agent`.
# It searches on validation accuracy, with testing off.
project: audiofew
method: bayes
metric:
  name: validation/accuracy
  goal: maximize
parameters:
  model.lr: {distribution: log_uniform_values, min: 3.0e-4, max: 5.0e-3}
  model.augment.crop: {values: [32, 48, 64]}
command: [audiofew, fit, --config=proto_ha, --test=false, --wandb=audiofew, "${args}"]
