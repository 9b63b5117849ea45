"""Image kernels written once, in Python, and compiled for the CPU (Numba) or a GPU (CuPy).

A kernel is a function of a site `(y, x)`. A `Vec` holds one float for each pixel of the site:
8 or 16 neighbours in a row on the CPU, a single pixel on a GPU. NaN marks a missing value.
"""
