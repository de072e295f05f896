# NARMA10: predict a nonlinear system's next output from its last ten inputs. iris.yaml explains the other settings.
# Help: `labelm manual tables`. Every key: `labelm manual config`.
name: narma10

task:
  dataset: narma10           # generated from the seed
  rows: 2000                 # the first are trained on, and the last tested
  window: 10
  horizon: 1
  features: [u]              # the input alone, as the benchmark has it; [u, y] adds the past outputs

encoding:
  repeat: 2

# bench: bench.yaml          # without it, the paper's bench is simulated
