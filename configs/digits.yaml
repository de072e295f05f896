# Handwritten digits: 1797 images of 8 × 8 pixels, ten classes. About 50 minutes at the bench.
# A real bench needs `labelm calibrate` first. iris.yaml explains the other settings.
# Help: `labelm manual best-result`. Every key: `labelm manual config`.
name: digits

task:
  dataset: digits

encoding:
  method: trained            # paper | random | trained
  masks: 1                   # each gives 31 nodes, and takes as many readings again

readout:
  modes: [optical]           # ten settles for each test row; digital takes 16

# bench: bench.yaml          # without it, the paper's bench is simulated
