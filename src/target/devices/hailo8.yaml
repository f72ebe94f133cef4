# Hailo-8, rated at 26 TOPS.
# From public sources only: no figure has been confirmed on a chip.
name: hailo8
clusters:
  value: 8
  confidence: documented
  basis: HailoRT's control protocol has this many
controllers_per_cluster:
  value: 16
  confidence: derived
  basis: compile logs report a cluster's control use in sixteenths
subclusters_per_cluster:
  value: 64
  confidence: derived
  basis: compile logs count compute use out of 512, over 8 clusters
subclusters_per_node:
  value: 8
  confidence: derived
  basis: no placement in the model zoo gives a node more
macs_per_subcluster:
  value: 64
  confidence: derived
  basis: with 512 subclusters at 400 MHz, this gives the rated 26 TOPS
clock_mhz:
  value: 400
  confidence: documented
  basis: HailoRT's device configuration names this rate
banks_per_cluster:
  value: 128
  confidence: derived
  basis: compile logs count memory use out of 1024, over 8 clusters
bank_bytes:
  value: 32768
  confidence: derived
  basis: the one power of two that fits the banks logged for layers of known size
streams_in:
  value: 16
  confidence: documented
  basis: HailoRT's DMA channels in one direction; loading weights may take some
streams_out:
  value: 16
  confidence: documented
  basis: HailoRT's DMA channels in one direction
