"""The flags that name saved states."""

from __future__ import annotations

from argparse import ArgumentParser


def add_states(parser: ArgumentParser) -> None:
    """Add the paths of the states to add up, and the flag that lets them overlap."""
    parser.add_argument(
        "states",
        nargs="+",
        metavar="STATE",
        help="State files, as written by --save, merge or follow.",
    )
    parser.add_argument(
        "--allow-overlap",
        action="store_true",
        help="Merge the states even if two of them seem to hold the same rows of a file. "
        "Default: refuse, since those rows would count twice.",
    )
