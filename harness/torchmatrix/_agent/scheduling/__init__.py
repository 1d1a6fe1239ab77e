"""Which test runs where. These are pure decisions, with no pytest or xdist in them."""
