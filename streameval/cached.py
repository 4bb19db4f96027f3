"""A property that is worked out once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached
else:

    class cached:
        """A property whose value is kept in the instance after it is first read.

        Python 3.11's `cached_property` takes a lock, which a fork could leave held for ever.
        """

        def __init__(self, method: Callable[[Any], Any]) -> None:
            self._method = method
            self.__doc__ = method.__doc__

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return self
            value = self._method(instance)
            instance.__dict__[self._method.__name__] = value
            return value


__all__ = ["cached"]
