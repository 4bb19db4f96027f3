"""Real memory: Python's objects, NumPy's arrays and what kernels allocate."""

import gc
import tracemalloc
from contextlib import contextmanager


@contextmanager
def memory_held():
    """Gives a function that tells how many of the bytes allocated in the block are still in use."""

    def held():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    gc.freeze()  # Collections then skip all that was imported, and are quick.
    tracemalloc.start()
    try:
        yield held
    finally:
        tracemalloc.stop()
        gc.unfreeze()
