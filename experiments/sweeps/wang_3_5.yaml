# Wang 2022, table 3.5: training with mixed support.
configs:
  Proto-Net: proto_net
  Proto-IA: proto_ia
  Proto-FA: proto_fa
  Proto-HA: proto_ha
overlays: [mixed_support, split_30_10_10]
seeds: [0, 1, 2]
