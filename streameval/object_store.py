"""S3, and servers like it. The client takes its keys from the environment, so we never see them."""

from __future__ import annotations

import os
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from streameval.errors import InputError

SCHEME = "s3://"


def is_url(path: str | os.PathLike[str]) -> bool:
    """Return whether a path is an s3:// URL."""
    return os.fspath(path).startswith(SCHEME)


def key_of(url: str | os.PathLike[str]) -> str:
    """Return a URL's bucket and key as the client takes them, or raise if it holds more."""
    key = os.fspath(url).removeprefix(SCHEME).rstrip("/")
    bucket = key.partition("/")[0]
    if "@" in bucket or ":" in bucket or "x-amz-" in key.lower():  # It may hold a secret.
        raise InputError(
            "an s3:// URL names only a bucket and a path; set AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL in the environment"
        )
    if not bucket or set(bucket) & set("*?["):
        raise InputError("an s3:// URL starts with one bucket's name")
    return key


def endpoint() -> str | None:
    """Return the address of the server that the environment names, or None for AWS itself."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def client() -> Any:
    """Return a pyarrow file system for S3."""
    settings = frozenset((name, value) for name, value in os.environ.items() if "AWS_" in name)
    return _client(os.getpid(), hash(settings))


@lru_cache(maxsize=1)
def _client(process: int, settings: int) -> Any:
    """Return a new client.

    The arguments are only the cache's key, so that a client's connections are kept until the
    process or its settings change.
    """
    if find_spec("pyarrow") is None:
        raise ImportError("s3:// needs pyarrow: pip install 'streameval[cli]'")
    from pyarrow.fs import S3FileSystem

    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return S3FileSystem(endpoint_override=endpoint(), region=region)
