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
ports_per_cluster:
  value: 8
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
lanes:
  value: 8
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
mac_efficiency:
  value: 0.85
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
depthwise_efficiency:
  value: 0.05
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
elements_per_cycle:
  value: 2.6
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
node_bytes_per_cycle:
  value: 8
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
stream_bytes_per_cycle:
  value: 4
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
context_switch_ms:
  value: 1
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
four_bit_speedup:
  value: 2
  confidence: documented
  basis: it is rated at 40 TOPS in 4 bits
stream_row_cycles:
  value: 400
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
link_lanes:
  value: 4
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
lane_gb_per_s:
  value: 0.985
  confidence: guessed
  basis: assumed unchanged from the Hailo-8
memory_gb_per_s:
  value: 17
  confidence: guessed
  basis: assumed to be the Hailo-10H's
weight_load_gb_per_s:
  value: 4.8
  confidence: derived
  basis: the overhead of a batch in the published frame rates of large models
