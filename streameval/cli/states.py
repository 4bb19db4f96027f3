"""The flags that name saved states."""

from __future__ import annotations

from argparse import ArgumentParser


def add_states(parser: ArgumentParser) -> None:
    """Add the paths of the states to add up, and the flag that lets them overlap."""
    parser.add_argument("states", nargs="+", metavar="STATE")
    parser.add_argument(
        "--allow-overlap",
        action="store_true",
        help="add the states even if two of them seem to hold the same rows of a file",
    )
