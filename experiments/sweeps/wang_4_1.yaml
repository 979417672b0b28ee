# Wang 2022, table 4.1: the Pi-model. Report it together with table 3.4, which has the other rows.
configs:
  Proto-Net-Pi: proto_net
  Proto-IA-Pi: proto_ia
  Proto-FA-Pi: proto_fa
  HAPPi: happi
overlays: [pi, split_30_10_10]
seeds: [0, 1, 2]
