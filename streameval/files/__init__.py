"""Files and followed logs, as batches for an accumulator. Reading needs pyarrow."""
