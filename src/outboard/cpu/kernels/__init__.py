"""The code of each algorithm. An emitter computes one box of its domain, whatever task that is."""
