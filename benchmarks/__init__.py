"""Times mlx_tcopy beside its peers. Run `python -m benchmarks --help`."""
