"""A user's own class and formula. Saved pickles name them, so they may not move."""

import streameval as se


class Digits(se.Multiclass):
    def errors(self):
        return round(self.rows * (1 - self.accuracy()))


def missed(counts):
    return counts.fn / counts.support
