# Hailo-8L, rated at 13 TOPS: half of a Hailo-8.
# From public sources only: no figure has been confirmed on a chip.
name: hailo8l
like: hailo8
clusters:
  value: 4
  confidence: documented
  basis: HailoRT's table of clusters has this many
link_lanes:
  value: 4
  confidence: guessed
  basis: its modules have two, but its published frame rates need more
