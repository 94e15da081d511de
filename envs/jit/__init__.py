"""Compiling kernels. Only this folder touches Numba's internals."""
