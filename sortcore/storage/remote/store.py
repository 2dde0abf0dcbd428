"""A connection to the store that a URL names."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from sortcore.errors import SortError
from sortcore.storage.urls import Url

CLAIM_MARKER = "_graysort-partial"  # Lies in an output directory until it is complete.
_STORE_ADVICE = "Check the URL, the endpoint and your credentials."
_HDFS_ADVICE = (
    "HDFS needs Java (libjvm) and Hadoop's libhdfs: set JAVA_HOME, HADOOP_HOME and CLASSPATH, "
    "and check the name node's address."
)


class Store:
    """`files` is the pyarrow file system, and `root` is the URL's path within it."""

    def __init__(self, url: Url) -> None:
        self.url = url
        with self.explaining(str(url)):
            self.files, root = fs.FileSystem.from_uri(url.with_credentials())
        self.root: str = root.rstrip("/") or root

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_store, (self.url,)

    def name_of(self, path: str) -> str:
        """Return a path's URL, to show."""
        # The root and the URL end in the same path, and differ in what comes before it.
        shared = self.url.path.rstrip("/")
        start = len(self.root.rstrip("/")) - len(unquote(shared))
        return str(self.url).rstrip("/").removesuffix(shared) + path[max(0, start) :]

    def info(self, path: str) -> fs.FileInfo:
        with self.explaining(self.name_of(path)):
            return self.files.get_file_info(path)

    def entries(self, folder: str) -> list[fs.FileInfo]:
        """Return what a folder holds, in byte order of name. A missing folder holds nothing."""
        with self.explaining(self.name_of(folder)):
            found = self.files.get_file_info(fs.FileSelector(folder, allow_not_found=True))
        return sorted(found, key=lambda entry: entry.path)

    @contextmanager
    def explaining(self, name: str) -> Iterator[None]:
        """Turn pyarrow's errors, which may quote the URL, into ours, which name the file."""
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            cause = " ".join(self.url.scrub(str(error)).split()).rstrip(".")
            advice = _HDFS_ADVICE if self.url.is_hadoop else _STORE_ADVICE
            raise SortError(f"{name}: {cause}. {advice}") from None


@lru_cache(maxsize=64)
def _shared_store(url: Url) -> Store:
    """The tasks that one process receives share their connections."""
    return Store(url)
