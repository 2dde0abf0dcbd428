"""Object stores and HDFS, through `pyarrow.fs`. Only a run that names a URL imports this."""

from sortcore.storage.remote.tree import RemoteTree
from sortcore.storage.remote.writing import remote_output

__all__ = ["RemoteTree", "remote_output"]
