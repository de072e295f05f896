# MNIST, from a file of your own. 1,000 test images take an hour and a half at the bench.
# A real bench needs `labelm calibrate` first. iris.yaml explains the other settings.
# Help: `labelm manual best-result`. Every key: `labelm manual config`.
name: mnist

task:
  file: mnist.npz            # holds x_train, y_train, x_test and y_test, as the file that Keras uses does
  components: 60             # the masks see this many principal components of the 784 pixels

encoding:
  method: trained
  masks: 1                   # 4 gain about one point, for four times the bench time

readout:
  modes: [optical]           # ten settles for each test row; digital takes 16

# bench: bench.yaml          # without it, the paper's bench is simulated
