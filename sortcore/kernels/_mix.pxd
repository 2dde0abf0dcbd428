from libc.stdint cimport uint64_t


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    """SplitMix64's last step: every bit of the result depends on every bit of `bits`."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31
