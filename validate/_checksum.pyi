from sortcore.buffers import Bytes

METHODS: tuple[str, ...]

def sum_crcs(records: Bytes, method: str = ...) -> int: ...
