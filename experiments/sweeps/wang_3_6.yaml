# Wang 2022, table 3.6: Env-FSD50K.
configs:
  Proto-Net: proto_net
  Proto-IA: proto_ia
  Proto-FA: proto_fa
  Proto-HA: proto_ha
overlays: [env_fsd50k]
seeds: [0, 1, 2]
