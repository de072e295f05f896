# The machine's information processing capacity: how many independent functions of its inputs a linear
# readout recovers, and of which degrees. It needs no table. About 2.5 hours at the bench.
#   labelm run capacity.yaml
#   labelm scan capacity.yaml --over model.m2=0:4:9
# iris.yaml explains the other settings.
# Help: `labelm manual scores`. Every key: `labelm manual config`.
name: capacity

task:
  dataset: capacity          # generated from the seed
  inputs: 4
  rows: 1024                 # half train, and half are tested; fewer rows miss the faint targets

encoding:
  repeat: 2

# bench: bench.yaml          # without it, the paper's bench is simulated
