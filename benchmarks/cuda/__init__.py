"""Checks and times the CUDA kernels with nvcc and PyTorch alone, without MLX."""
