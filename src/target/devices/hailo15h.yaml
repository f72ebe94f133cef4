# Hailo-15H, rated at 20 TOPS.
# From public sources only: no figure has been confirmed on a chip.
name: hailo15h
clusters:
  value: 5
  confidence: documented
  basis: HailoRT's table of clusters has this many
controllers_per_cluster:
  value: 16
  confidence: derived
  basis: users' reports put the chip's limit at 80
subclusters_per_cluster:
  value: 48
  confidence: derived
  basis: the fullest cluster in the model zoo's placements; there may be more
subclusters_per_node:
  value: 8
  confidence: derived
  basis: no placement in the model zoo gives a node more
macs_per_subcluster:
  value: 64
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
clock_mhz:
  value: 650
  confidence: guessed
  basis: what 240 subclusters would need for the rated 20 TOPS
banks_per_cluster:
  value: 128
  confidence: derived
  basis: a capacity error in a user's report gives this limit
bank_bytes:
  value: 32768
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
streams_in:
  value: 20
  confidence: derived
  basis: an error in a user's report gives this limit
streams_out:
  value: 16
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
