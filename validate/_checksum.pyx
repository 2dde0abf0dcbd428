"""The benchmark's checksum: the sum of each record's CRC-32."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "crc.h" nogil:
    ctypedef struct CrcMethod:
        const char* name
        uint64_t (*sum)(const uint8_t*, size_t, size_t, uint32_t) noexcept nogil
        size_t lanes
        size_t min_size

    enum:
        MAX_CRC_METHODS
    int find_crc_methods(CrcMethod* methods)


cdef uint32_t POLYNOMIAL = 0xEDB88320
cdef size_t MAX_COUNT = 1 << 30  # This many CRCs add up within 63 bits.

# tables[k][b] is the uninverted CRC of the byte b followed by k zero bytes.
cdef uint32_t tables[8][256]
cdef CrcMethod methods[MAX_CRC_METHODS + 1]


cdef void fill_tables() noexcept:
    cdef uint32_t crc
    for byte in range(256):
        crc = byte
        for n_zeros in range(8):
            for _ in range(8):
                crc = (crc >> 1) ^ (POLYNOMIAL if crc & 1 else 0)
            tables[n_zeros][byte] = crc


cdef uint64_t sum_portable(
    const uint8_t* records, size_t count, size_t size, uint32_t crc_of_zeros
) noexcept nogil:
    cdef const uint8_t* at = records
    cdef uint64_t total = 0
    cdef uint32_t crc
    for _ in range(count):
        crc = 0
        for _word in range(size // 8):
            crc = (
                tables[3][at[4]] ^ tables[2][at[5]] ^ tables[1][at[6]] ^ tables[0][at[7]]
                ^ tables[7][at[0] ^ <uint8_t>crc] ^ tables[6][at[1] ^ <uint8_t>(crc >> 8)]
                ^ tables[5][at[2] ^ <uint8_t>(crc >> 16)] ^ tables[4][at[3] ^ (crc >> 24)]
            )
            at += 8
        for _byte in range(size % 8):
            crc = (crc >> 8) ^ tables[0][at[0] ^ <uint8_t>crc]
            at += 1
        total += crc ^ crc_of_zeros
    return total


cdef uint32_t crc_of_zero_bytes(size_t size) noexcept nogil:
    cdef uint32_t crc = 0xFFFFFFFFU
    for _ in range(size):
        crc = (crc >> 8) ^ tables[0][<uint8_t>crc]
    return ~crc


cdef tuple find_methods():
    cdef int count = find_crc_methods(methods)
    methods[count] = CrcMethod(b"portable", sum_portable, 1, 0)
    return tuple([methods[i].name.decode() for i in range(count + 1)])


fill_tables()
METHODS = find_methods()  # Those that this processor has, fastest first.


def sum_crcs(const uint8_t[:, ::1] records, str method=METHODS[0]):
    """Return `sum(zlib.crc32(record) for record in records)`."""
    cdef CrcMethod* chosen = &methods[<int>METHODS.index(method)]
    cdef size_t count = records.shape[0], size = records.shape[1], n_fast
    cdef const uint8_t* start
    cdef uint32_t crc_of_zeros
    cdef uint64_t total
    if count > MAX_COUNT:
        return sum_crcs(records[:MAX_COUNT], method) + sum_crcs(records[MAX_COUNT:], method)
    if count == 0 or size == 0:
        return 0
    start = &records[0, 0]
    n_fast = count - count % chosen.lanes if size >= chosen.min_size else 0
    with nogil:
        crc_of_zeros = crc_of_zero_bytes(size)
        total = chosen.sum(start, n_fast, size, crc_of_zeros)
        total += sum_portable(start + n_fast * size, count - n_fast, size, crc_of_zeros)
    return total
