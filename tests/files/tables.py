"""Writing small files in one line, and reading the command's answers."""

import json


def lines(text):
    """Return a file's content, given with " / " between its lines."""
    return text.replace(" / ", "\n") + "\n"


def json_lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def scored(run, *arguments, files=None):
    """Return the report of a run that has no error and no warning."""
    ran = run("score", *arguments, "--format json", files=files)
    assert (ran.status, ran.err) == (0, "")
    return ran.json


def rows_and_accuracy(report):
    return report["rows"], report["metrics"]["accuracy"]


def labels_of(report):
    return [each["label"] for each in report["labels"]]


def refusal(ran):
    """Return the message of a run that was refused, and printed no result."""
    assert (ran.status, ran.out) == (2, ""), ran.err
    return ran.err
