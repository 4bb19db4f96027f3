"""A name that is looked up when a `Deferred` that release 1.1 pickled is opened."""

from types import SimpleNamespace

Handle = SimpleNamespace
"""Takes in attributes that nothing reads any more."""
