"""The public methods that several accumulators share, in one class for each topic."""
