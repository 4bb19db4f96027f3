"""Telling a compaction from retention, after files were counted that may hold removed rows.

A new file that plainly repeats counted rows is never counted. This finds the other compactions,
which shuffle or split their rows, or mix them with new ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from streameval.following.counted_files import CountedFile
from streameval.following.row_hashes import MODULUS
from streameval.following.row_prints import have_a_telling_total, total_of
from streameval.following.row_traces import LEAST_TRACED_ROWS

_RECENT_DEPARTURES = 3
_RECENT_FILES = 8
"""So many other files may arrive between a compaction's output and the removal of its inputs."""
_LEAST_MARGIN = 1.5
_MOST_MARGIN = 3
"""An ordinary file may have so many times the rows of the largest one before it."""


def doubled_files(files: Sequence[CountedFile], arrivals: int) -> Iterator[list[CountedFile]]:
    """Yield groups of removed files whose rows may have been counted again, in later files.

    `files` are in the order in which they were counted. The last `arrivals` of them are new since
    the previous call. Each file is yielded only once in its life.
    """
    departures = sorted({each.departure for each in files if each.departure})
    if not departures:
        return
    for group in _suspects(files, departures[-_RECENT_DEPARTURES:], arrivals):
        if group := [each for each in group if not each.is_reported]:
            for each in group:
                each.is_reported = True
            yield group


def _suspects(
    files: Sequence[CountedFile], departures: Sequence[int], arrivals: int
) -> Iterator[list[CountedFile]]:
    yield from _seen_again(files)
    # A compaction may join the hours of a day, so a partition includes those inside it.
    by_partition = defaultdict[tuple[object, ...], list[CountedFile]](list)
    for each in files:
        for depth in range(len(each.partition) + 1):
            by_partition[each.partition[:depth]].append(each)
    for partition, members in by_partition.items():
        for departure in departures:
            places = [place for place, each in enumerate(members) if each.departure == departure]
            if len(places) < 2:
                continue
            later = [
                each
                for each in members[places[1] + 1 :]
                if each.partition == partition and each.new_rows and not each.departure
            ]
            # A trace says nothing of a file that lacks its column of ids.
            identifiers = {each.trace.identifiers for each in later}
            gone = [
                each
                for each in map(members.__getitem__, places)
                if each.print.rows
                and not (each.trace.is_mostly_unseen and identifiers == {each.trace.identifiers})
            ]
            if len(gone) < 2:
                continue
            recent = later[-(arrivals + len(gone) + _RECENT_FILES) :]
            if _were_the_oldest(gone, members):
                is_suspect = _add_up(recent, gone) or _are_outsize(recent, gone, members, arrivals)
            else:
                # Retention removes older files first, though it may have taken some of these.
                is_suspect = sum(each.new_rows for each in recent) >= _rows_of(gone) / 2
            if is_suspect:
                yield gone


def _rows_of(files: Sequence[CountedFile]) -> int:
    return sum(each.print.rows for each in files)


def _seen_again(files: Sequence[CountedFile]) -> Iterator[list[CountedFile]]:
    """Yield runs of removed files whose traced rows have each been counted exactly once more."""
    by_folder = defaultdict[str, list[CountedFile]](list)
    for each in files:
        if each.departure and each.print.rows and not each.is_reported:
            by_folder[each.folder].append(each)
    for gone in by_folder.values():
        for has_recurred, run in groupby(gone, lambda each: each.trace.has_recurred_once):
            group = list(run)
            if (
                not has_recurred
                or sum(len(each.trace.hashes) for each in group) < LEAST_TRACED_ROWS
            ):
                continue
            later = files[files.index(group[-1]) + 1 :]
            later = [each for each in later if group[0].may_share_rows_with(each.file)]
            rows, checksum = total_of(each.print for each in later)
            gone_rows, gone_checksum = total_of(each.print for each in group)
            # New predictions for a fixed set of examples share most rows, but add none.
            if rows > gone_rows or checksum == gone_checksum:
                yield group


def _add_up(later: Sequence[CountedFile], gone: Sequence[CountedFile]) -> bool:
    """Return whether fewer files, counted one after another, have just the same rows."""
    prints = [each.print for each in gone]
    if not have_a_telling_total(prints):
        return False
    gone_rows, gone_checksum = total_of(prints)
    rows = checksum = 0
    files_up_to = {(0, 0): 0}
    for count, each in enumerate(later, 1):
        rows += each.print.rows
        checksum = (checksum + each.print.checksum) % MODULUS
        files_up_to[rows, checksum] = count
        before = files_up_to.get((rows - gone_rows, (checksum - gone_checksum) % MODULUS))
        if before is not None and count - before < len(gone):
            return True
    return False


def _are_outsize(
    later: Sequence[CountedFile],
    gone: Sequence[CountedFile],
    partition: Sequence[CountedFile],
    arrivals: int,
) -> bool:
    """Return whether some unusually large files could hide the removed ones' rows among others."""
    gone_rows = _rows_of(gone)
    largest_gone = max(each.print.rows for each in gone)
    ordinary = _ordinary_sizes(partition)
    oldest = next((each for each in partition if not each.departure), None)
    for place, first in enumerate(later):
        largest, margin = ordinary[first]
        usual = max(largest_gone, largest)
        if first.new_rows >= max(2, margin) * usual:
            return True
        if place < len(later) - arrivals - len(gone):
            continue  # Weaker signs count only in the files that came just before the removal.
        # The last compaction's output may be joined with a few small files, and grow only a little.
        may_have_grown = first is oldest and usual == largest_gone
        bar = usual if may_have_grown else margin * usual
        room = 0
        for each in islice(later, place, place + len(gone) - 1):
            if each.new_rows <= bar:
                break
            room += each.new_rows
        if room >= gone_rows:
            return True
    return False


def _ordinary_sizes(files: Sequence[CountedFile]) -> dict[CountedFile, tuple[int, float]]:
    """Return the most rows of a file before each one, and a margin that grows as sizes vary."""
    sizes = {}
    largest = rows = 0
    for count, each in enumerate(files):
        spread = largest * count / max(rows, 1)
        sizes[each] = (largest, min(max(spread, _LEAST_MARGIN), _MOST_MARGIN))
        largest = max(largest, each.new_rows)
        rows += each.new_rows
    return sizes


def _were_the_oldest(gone: Sequence[CountedFile], partition: Sequence[CountedFile]) -> bool:
    """Return whether no file is left that was counted before a removed one of its folder."""
    removed = set(gone)
    folders_with_older_files = set()
    for each in partition:
        if not each.departure:
            folders_with_older_files.add(each.folder)
        elif each in removed and each.folder in folders_with_older_files:
            return False
    return True
