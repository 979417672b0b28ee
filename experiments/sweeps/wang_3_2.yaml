# Wang 2022, table 3.2: noiseESC-50, with equation 3.5.
configs:
  Proto-Net: proto_net
  Proto-IA: [proto_ia, {model.head.equation: 3.5}]
  Proto-FA: proto_fa
  Proto-HA: [proto_ha, {model.head.equation: 3.5}]
overlays: [noise]
seeds: [0, 1, 2]
