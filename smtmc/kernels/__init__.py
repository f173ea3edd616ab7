"""The Numba kernels. They run from object code cached on disk, because importing Numba is slow."""
