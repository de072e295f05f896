# Iris with a phase mask that spsa.py trains on the bench itself. About 2 h 40 min at the bench.
# Help: `labelm manual extend`. Every key: `labelm manual config`.
name: spsa
procedure: spsa.py:spsa

task:
  dataset: iris

# bench: bench.yaml          # without it, the paper's bench is simulated
