# Predict the chaotic Mackey-Glass series from its last ten values. iris.yaml explains the other settings.
# Help: `labelm manual tables`. Every key: `labelm manual config`.
name: mackey-glass

task:
  dataset: mackey-glass      # generated from the seed, with a value every 3 units of time
  rows: 2000                 # the first are trained on, and the last tested
  window: 10                 # spans the equation's delay of 17 units
  horizon: 2                 # 6 units ahead

encoding:
  repeat: 2

# bench: bench.yaml          # without it, the paper's bench is simulated
