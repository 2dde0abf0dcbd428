"""The sort benchmark's records, byte for byte as gensort 1.5 and Hadoop's TeraGen make them."""

from gensort.files import generate_file
from gensort.modes import KEY_SIZE, MODES, RECORD_SIZE
from gensort.series import generate, generate_into

__all__ = ["KEY_SIZE", "MODES", "RECORD_SIZE", "generate", "generate_file", "generate_into"]
