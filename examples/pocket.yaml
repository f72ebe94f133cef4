name: pocket
like: hailo8
clusters: 2
controllers_per_cluster: 8
subclusters_per_cluster: 16
banks_per_cluster: 64
bank_bytes: 16384
clock_mhz:
  value: 250
  confidence: guessed
  basis: the prototype's clock
link_lanes: 1
