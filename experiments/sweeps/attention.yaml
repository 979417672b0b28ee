# Do feature-level and instance-level attention help on ESC-50? The four variants, three seeds.
configs:
  Proto-HA: proto_ha
  Proto-FA: proto_fa
  Proto-IA: proto_ia
  Proto-Net: proto_net
seeds: [0, 1, 2]
