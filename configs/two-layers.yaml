# Iris through two layers of light, as two_layers.py builds them. About 45 minutes at the bench.
# Help: `labelm manual extend`. Every key: `labelm manual config`.
name: two-layers
procedure: two_layers.py:two_layers

task:
  dataset: iris

encoding:
  repeat: 2

# bench: bench.yaml          # without it, the paper's bench is simulated
