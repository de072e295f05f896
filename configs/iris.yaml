# Iris: 150 flowers, 4 measurements, 3 species. About 23 minutes at the bench.
#   labelm plan iris.yaml     what it will cost
#   labelm run iris.yaml      simulated, until you name a bench below
# Help: `labelm manual first-experiment`. Every key: `labelm manual config`.
name: iris
seed: 0                      # fixes the repartitions, the order of measuring and the simulated noise

task:
  dataset: iris              # iris | wine | banknote | nlc; see table.yaml for a table of your own

encoding:
  repeat: 2                  # the paper's d: lines for each feature
  scale: power               # power | db | amplitude
  placement: central         # central | interleaved | strongest

training:
  rule: ridge                # ridge | lda | logistic | auto
  ridge: auto                # λ is chosen on the training rows; or give a value, such as 1e-6
  train_fraction: 0.7
  # repartitions: 100        # these cost no bench time, unless masks are trained

readout:
  modes: [digital, optical]
  optical_repartitions: 1    # each of these costs bench time
  nodes: 31                  # 16 halves the bench time

# bench: bench.yaml          # without it, the paper's bench is simulated
