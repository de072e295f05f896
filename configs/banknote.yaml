# Banknote authentication: 1372 notes, 4 image statistics, genuine or forged. Over 3 hours at the bench.
# iris.yaml explains the other settings.
# Help: `labelm manual paper`. Every key: `labelm manual config`.
name: banknote

task:
  dataset: banknote          # downloaded once from the UCI repository
  # file: data_banknote_authentication.txt     # on a PC that is offline, a copy of that file

encoding:
  repeat: 1

# With these four lines it takes ten minutes:
# training:
#   acquire: probe           # measure 40 training rows, and compute the others
# readout:
#   modes: [optical]         # one settle for each test row

# bench: bench.yaml          # without it, the paper's bench is simulated
