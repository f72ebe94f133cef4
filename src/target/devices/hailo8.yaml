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
ports_per_cluster:
  value: 8
  confidence: derived
  basis: compile logs count ports out of 64, over 8 clusters
lanes:
  value: 8
  confidence: derived
  basis: logged rates fall as if widths and input channels were rounded up to eights
mac_efficiency:
  value: 0.85
  confidence: derived
  basis: fitted to published frame rates; logged convolutions reach 0.55 to 0.95
depthwise_efficiency:
  value: 0.05
  confidence: derived
  basis: the logged rates of depthwise convolutions
four_bit_speedup:
  value: 1
  confidence: guessed
  basis: the chip has no separate rating for 4 bits
elements_per_cycle:
  value: 2.6
  confidence: derived
  basis: the logged rates of additions and resizes
node_bytes_per_cycle:
  value: 8
  confidence: derived
  basis: the logged rates of concatenations
stream_bytes_per_cycle:
  value: 4
  confidence: derived
  basis: logs cap an input of 640 by 640 by 3 at 1302 frames a second
stream_row_cycles:
  value: 400
  confidence: derived
  basis: the published frame rates of small models stop at about a row a microsecond
link_lanes:
  value: 4
  confidence: documented
  basis: PCIe Gen 3, with four lanes
lane_gb_per_s:
  value: 0.985
  confidence: documented
  basis: the rate of a PCIe Gen 3 lane
memory_gb_per_s:
  value: 0
  confidence: documented
  basis: weights and tensors between contexts stay in the host's memory
weight_load_gb_per_s:
  value: 3.9
  confidence: derived
  basis: fitted to published frame rates
context_switch_ms:
  value: 1
  confidence: derived
  basis: fitted to published frame rates
