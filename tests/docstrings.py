"""Checking that something public explains its arguments, and has an example that runs."""

import doctest
import inspect
import re


def public_in(module):
    """Classes, their methods, and functions. An error has no arguments to explain."""
    found = {}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value) or not issubclass(value, Exception):
            found[name] = value
        for member, _ in (
            inspect.getmembers(value, inspect.isroutine)
            if name in found and inspect.isclass(value)
            else ()
        ):
            method = getattr(value, member)
            is_ours = (getattr(method, "__module__", "") or "").startswith("streameval")
            # Lightning calls its hooks, and explains them.
            is_hook = any(hasattr(b, member) for b in value.__mro__ if b.__name__ == "Callback")
            if is_ours and not is_hook and not member.startswith("_"):
                found[method.__qualname__] = method
    return found


def check(name, value):
    text = inspect.getdoc(value)
    prose = text.partition(">>>")[0]
    is_made_by_users = name not in ("Accumulator", "Report")
    arguments = inspect.signature(value).parameters if is_made_by_users else ()
    unexplained = [a for a in arguments if a != "self" and not re.search(rf"`{a}\b", prose)]
    assert not unexplained
    assert not (inspect.isclass(value) and "__init__" in vars(value) and value.__init__.__doc__)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried
    assert not failed
