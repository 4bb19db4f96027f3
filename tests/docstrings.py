"""Checks that everything public is explained, has an example that runs, and is on the API pages."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

API_PAGES = Path(__file__).parents[1] / "docs" / "reference" / "api"

RETURNED_CLASSES = {
    "Accumulator",
    "Calibrator",
    "Follower",
    "Interval",
    "LeaderboardPlots",
    "McNemar",
    "Plots",
    "Report",
    "CollectionReport",
    "Standings",
}
"""Users are given these and do not make them, so their constructors need no explanation."""

FOR_THE_PACKAGE = {
    "ApproximationWarning.issue",
    "Checks.complete",
    "Checks.judge_alarms",
    "Checks.judge_gates",
}
"""Methods that only the package calls, which the API pages leave out."""


def public_in(module):
    """Return a module's public functions and classes, with their methods and properties."""
    found = {}
    for name in module.__all__:
        value = getattr(module, name)
        found |= with_members(value) if inspect.isclass(value) else {name: value}
    return found


def with_members(cls):
    """Return a class and its public members, each under the class that defines it."""
    found = {cls.__name__: cls}
    # Lightning calls its hooks, and explains them.
    callbacks = [base for base in cls.__mro__ if base.__name__ == "Callback"]
    for name, member in inspect.getmembers(cls):
        if name.startswith("_") or any(hasattr(base, name) for base in callbacks):
            continue
        function = member.fget if isinstance(member, property) else member
        if inspect.isroutine(function) and _is_ours(function):
            found[function.__qualname__] = member
    return found


def check(name, value):
    """Raise AssertionError unless the docstring is complete and its example runs."""
    text = inspect.cleandoc(value.__doc__ or "")
    assert text, f"{name} has no docstring"
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if isinstance(value, property) or (is_error and "__init__" not in vars(value)):
        return

    arguments = set()
    if name not in RETURNED_CLASSES:
        arguments = set(inspect.signature(value).parameters) - {"self"}
    explained = set(re.findall(r"^    \**(\w+): \S", _section(text, "Args"), re.MULTILINE))
    assert arguments <= explained, f"{name} does not explain {sorted(arguments - explained)}"
    assert explained <= arguments, f"{name} does not take {sorted(explained - arguments)}"

    if inspect.isclass(value):
        has_second_docstring = "__init__" in vars(value) and value.__init__.__doc__
        assert not has_second_docstring, f"{name}.__init__ hides the class's docstring in editors"
    elif inspect.signature(value).return_annotation not in (None, "None"):
        assert _section(text, "Returns"), f"{name} does not say what it returns"

    example = doctest.DocTestParser().get_doctest(_section(text, "Example"), {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False).run(example)
    assert tried, f"{name} has no example"
    assert not failed, f"the example of {name} fails"


def check_adapter(module):
    """Check every docstring of a module, and that the API pages show each."""
    public = public_in(module)
    for name, value in public.items():
        check(name, value)
    assert left_out(public) == []


def left_out(public, pages=API_PAGES):
    """Return the names in `public` that no page in the folder `pages` shows."""
    modules = {_function_of(value).__module__ for value in public.values()}
    text = "\n".join(page.read_text() for page in pages.glob("*.md"))
    shown = []
    for path, options in re.findall(r"^\.\. auto\w+:: ([\w.]+).*\n((?: +:.*\n)*)", text, re.M):
        module = path.rpartition(".")[0]
        if module.startswith("streameval.integrations") and module not in modules:
            continue  # Its engine may not be installed.
        value = pkgutil.resolve_name(path)
        shown.append(value)
        shown += [getattr(value, member) for member in _members_shown(value, options)]
    functions = [_function_of(value) for value in shown]
    return [
        name
        for name, value in public.items()
        if _function_of(value) not in functions and name not in FOR_THE_PACKAGE
    ]


def _members_shown(cls, options):
    """Return the names that autodoc shows for a class, given its directive's options."""
    members = re.search(r":members:(.*)", options)
    if not members:
        return []
    listed = re.findall(r"\w+", members[1])
    available = dir(cls) if ":inherited-members:" in options else vars(cls)
    return listed or [name for name in available if not name.startswith("_") and hasattr(cls, name)]


def _function_of(value):
    """Return the function behind a property or class method, or else the value itself."""
    return value.fget if isinstance(value, property) else getattr(value, "__func__", value)


def _is_ours(function):
    return (getattr(function, "__module__", None) or "").startswith(("streameval", "tests"))


def _section(text, title):
    """Return the indented lines under a heading such as "Args:", or nothing if there is none."""
    found = re.search(rf"^{title}:\n((?:(?:    .*)?\n)*)", text + "\n", re.MULTILINE)
    return found[1].rstrip() if found else ""
