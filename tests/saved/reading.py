"""Reading a saved state without the package."""

import json
import math
import struct

import numpy as np


def opened(state):
    """A saved state's header and arrays, read as docs/reference/saved-format.md describes."""
    (length,) = struct.unpack_from("<Q", state, 20)
    header, at = json.loads(state[28 : 28 + length]), 28 + length
    arrays = {}
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(state, dtype, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    sums = arrays.get("calibration.values")
    if sums is not None and sums.dtype.kind == "f":
        # Rounding can move a whole weighted sum's last digits between its two units.
        joined = (sums[:, 2::2] + sums[:, 3::2] / 2**40) / 2**20
        arrays["calibration.values"] = np.hstack([sums[:, :2], joined])
    return header, arrays
