# The paper's whole campaign: four tasks against d, digital and optical, and NLC against the SNR.
# 18 runs, and over two days at the bench. iris.yaml explains the settings.
#   labelm plan paper.yaml
#   labelm run paper.yaml --out paper
#   labelm report paper/*.h5 --figures pdf --width double
# Help: `labelm manual paper`. Every key: `labelm manual config`.

# bench: bench.yaml          # without it, the paper's bench is simulated

readout:
  modes: [digital, optical]

campaign:                    # each part is laid over the settings above, and run at each point of `over`
  - name: iris
    task: {dataset: iris}
    over: {encoding.repeat: [1, 2, 3]}

  - name: wine
    task: {dataset: wine}
    over: {encoding.repeat: [1, 2, 3]}

  - name: banknote
    task:
      dataset: banknote      # downloaded once from the UCI repository
      # file: data_banknote_authentication.txt     # on a PC that is offline, a copy of that file
    over: {encoding.repeat: [1, 2, 3]}

  - name: nlc
    task: {dataset: nlc, rows: 2000, snr_db: 24}
    over: {encoding.repeat: [1, 2, 3]}

  - name: nlc
    task: {dataset: nlc, rows: 2000}
    encoding: {repeat: 2}
    over: {task.snr_db: [8, 12, 16, 20, 24, 28, 32]}     # 24 dB is in the part above, and is run once
