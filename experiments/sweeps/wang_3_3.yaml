# Wang 2022, table 3.3: ESC-50 split 30/10/10.
configs:
  Proto-Net: proto_net
  Proto-IA: proto_ia
  Proto-FA: proto_fa
  Proto-HA: proto_ha
overlays: [split_30_10_10]
seeds: [0, 1, 2]
