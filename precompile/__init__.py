"""Compiles the kernel variants that ordinary first jobs use, when the package is built."""
