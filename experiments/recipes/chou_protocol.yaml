# Overlay for few-shot models: Chou's test protocol, in which each clip is the only query of one episode.
data:
  init_args:
    episode_per_clip: true
