# Nonlinear channel equalization: recover symbols from a distorted, noisy signal. 12 hours at the bench.
# iris.yaml explains the other settings.
# Help: `labelm manual paper`. Every key: `labelm manual config`.
name: nlc

task:
  dataset: nlc               # generated from the seed
  rows: 5000                 # symbols
  snr_db: 24                 # null for no noise

encoding:
  repeat: 2

# With these four lines it takes 35 minutes:
# training:
#   acquire: probe           # measure 142 training rows, and compute the others
# readout:
#   modes: [optical]         # one settle for each test row

# bench: bench.yaml          # without it, the paper's bench is simulated
