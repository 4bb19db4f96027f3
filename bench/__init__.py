"""Benchmarks: python -m bench [SECTION...] [--only TEXT]"""
