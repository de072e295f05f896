# A table of your own: text, xlsx, ARFF, LIBSVM, npy, npz or mat, with one sample a row.
# `labelm plan table.yaml` shows how it was read. iris.yaml explains the other settings.
# Help: `labelm manual tables`. Every key: `labelm manual config`.
task:
  file: table.csv            # starting from this file's folder
  # target: species          # a name, or a number from 1; default: the last column
  # features: [a, b, c]      # default: the numeric columns that are not ids
  # kind: classification     # or regression; default: from the target, where that is clear
  # rows: 200                # a seeded sample, to save bench time
  # test_file: later.csv     # a fixed split
  # group: speaker           # rows that share this column's value stay on one side
  # window: 10               # for a series: the features are the last 10 values of each column
  # components: 10           # principal components, for a table with more than about 22 features

# bench: bench.yaml          # without it, the paper's bench is simulated
