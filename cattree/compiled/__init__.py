"""Building blocks of the Numba kernels. Nothing here knows about tests or items."""
