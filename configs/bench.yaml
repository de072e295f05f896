# Your bench. Fill in the addresses and levels, then: labelm check bench.yaml
# A config names this file with `bench: bench.yaml`.
# Help: `labelm manual bench`. Other instruments: `labelm manual drivers` and `labelm manual bench`.
laser_thz: 193.4145
# laser_power_dbm: 10        # at the input filter; if given, labelm checks it against the filters' input limit

rf:
  driver: scpi               # scpi | manual
  resource:                  # such as TCPIP::<host>::5025::SOCKET
  frequency_ghz: 16.9686
  power_dbm:                 # the generator's level
  max_power_dbm:             # the most that your amplifiers and modulators take; labelm never sends more
  warm_up_s: 0

input_filter:                # before the second modulator
  driver: waveshaper-http    # waveshaper-http | waveshaper-usb
  address:                   # its host name or IP address
  settle_ms: 500

readout_filter:              # before the photodiodes
  driver: waveshaper-http
  address:
  settle_ms: 500
  ports: [1, 2]

photodiodes:
  driver: keysight-daq       # keysight-daq | keysight-power-meter | thorlabs-power-meter | dataq | nidaqmx
  resource:
  channels: [101, 102]       # the photodiodes on readout_filter.ports, in the same order

# What dry runs simulate. `labelm calibrate` measures it, and writes a bench file that has it.
model: {m1: 7.87, m2: 2.18, epsilon: 0.0471, phi_rad: 1.31, theta_rad: 0}
