# Hailo-8L, rated at 13 TOPS.
# From public sources only: no figure has been confirmed on a chip.
name: hailo8l
clusters:
  value: 4
  confidence: documented
  basis: the vendor calls it half a Hailo-8, and compile logs use four
controllers_per_cluster:
  value: 16
  confidence: derived
  basis: compile logs put the chip's limit at 64
subclusters_per_cluster:
  value: 64
  confidence: derived
  basis: the cluster is the Hailo-8's
subclusters_per_node:
  value: 8
  confidence: derived
  basis: no placement in the model zoo gives a node more
macs_per_subcluster:
  value: 64
  confidence: derived
  basis: with 256 subclusters at 400 MHz, this gives the rated 13 TOPS
clock_mhz:
  value: 400
  confidence: documented
  basis: HailoRT's device configuration names this rate
banks_per_cluster:
  value: 128
  confidence: derived
  basis: the cluster is the Hailo-8's
bank_bytes:
  value: 32768
  confidence: derived
  basis: the cluster is the Hailo-8's
streams_in:
  value: 16
  confidence: documented
  basis: HailoRT's DMA channels in one direction; loading weights may take some
streams_out:
  value: 16
  confidence: documented
  basis: HailoRT's DMA channels in one direction
