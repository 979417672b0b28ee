# One seed of Proto-HA as table 3.1 of Wang 2022 has it: recipe, equation and attention block.
configs:
  Proto-HA (dissertation's recipe): [proto_ha, dissertation]
seeds: [0]
options:
  model.head.equation: 3.5
  model.pooling.relu: true
