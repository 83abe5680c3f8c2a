"""Timings. `python -m benchmarks` runs the comparison with the peers; the other modules run alone."""
