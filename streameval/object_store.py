"""S3, and servers like it. The client takes its keys from the environment, so we never see them."""

from __future__ import annotations

import os
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from streameval.errors import InputError

SCHEME = "s3://"


def is_url(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).startswith(SCHEME)


def key_of(url: str | os.PathLike[str]) -> str:
    """The bucket and the key, as the client takes them."""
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
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def client() -> Any:
    """A pyarrow file system."""
    return _client(os.getpid(), hash(frozenset(i for i in os.environ.items() if "AWS_" in i[0])))


@lru_cache(maxsize=1)
def _client(process: int, settings: int) -> Any:
    """Its connections are kept, until there is another process or environment."""
    if find_spec("pyarrow") is None:
        raise ImportError("s3:// needs pyarrow: pip install 'streameval[cli]'")
    from pyarrow.fs import S3FileSystem

    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return S3FileSystem(endpoint_override=endpoint(), region=region)
