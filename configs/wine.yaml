# Wine: 178 wines, 13 chemical measurements, 3 cultivars. About 27 minutes at the bench.
# iris.yaml explains the other settings.
# Help: `labelm manual paper`. Every key: `labelm manual config`.
name: wine

task:
  dataset: wine

encoding:
  repeat: 1                  # 13 features at d=2 would reach the comb's dark edges

# bench: bench.yaml          # without it, the paper's bench is simulated
