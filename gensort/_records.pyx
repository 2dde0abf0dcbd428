"""The record layouts. Each kernel fills consecutive records, from the first one's number."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset


cdef extern from * nogil:
    ctypedef unsigned long long uint128 "__uint128_t"
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word)


cdef enum:
    RECORD = 100
    FIELD = 10  # A binary record is ten fields, of which the first is the key.
    BATCH = 256  # Records whose fields are made at once, within the first-level cache.
    BASE = 95  # The printable characters, from the space on.

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_INCREMENT = 0x4A696D47726179524950202020202001
_FIELD_MASKS = bytes.fromhex(
    "00000000000000000000 F0E8E4E2E1D8D4D2D1CC CAC9C6C5C3B8B4B2B1AC AAA9A6A5A39C9A999695"
    "938E8D8B87787472716C 6A696665635C5A595655 534E4D4B473C3A393635 332E2D2B271E1D1B170F"
    "C8C4C2C1989492918CE0 170F332E2D2B271E1D1B"
)

cdef uint128 MULTIPLIER = to_uint128(_MULTIPLIER)
cdef uint128 INCREMENT = to_uint128(_INCREMENT)
cdef const uint8_t* FIELD_MASKS = _FIELD_MASKS
cdef const char* HEX_DIGITS = b"0123456789ABCDEF"
cdef uint8_t fourfold_hex[256][8]  # A byte's two digits, each written four times.
cdef uint8_t printable_pairs[BASE * BASE][2]  # Two base-95 digits, the lower first.


cdef void fill_tables() noexcept:
    cdef int number
    for number in range(256):
        memset(&fourfold_hex[number][0], HEX_DIGITS[number >> 4], 4)
        memset(&fourfold_hex[number][4], HEX_DIGITS[number & 15], 4)
    for number in range(BASE * BASE):
        printable_pairs[number][0] = 32 + number % BASE
        printable_pairs[number][1] = 32 + number // BASE


fill_tables()


cdef uint128 to_uint128(number) except? 0:
    cdef uint64_t high = (number >> 64) & 0xFFFFFFFFFFFFFFFF, low = number & 0xFFFFFFFFFFFFFFFF
    return (<uint128>high << 64) | low


cdef uint128 value_of(number) except? 0:
    """Return the random value of a record: `number + 1` steps from 0, as a geometric series."""
    power = pow(_MULTIPLIER, number + 1, (_MULTIPLIER - 1) << 128)
    return to_uint128(_INCREMENT * ((power - 1) // (_MULTIPLIER - 1)))


cdef inline uint128 step(uint128 value) noexcept nogil:
    return value * MULTIPLIER + INCREMENT


cdef uint8_t* start_of(uint8_t[:, ::1] records) except? NULL:
    if records.shape[1] != RECORD:
        raise ValueError("Records have 100 bytes.")
    return &records[0, 0] if records.shape[0] else NULL


cdef inline void put_big_endian(uint8_t* target, uint128 value) noexcept nogil:
    """Write 16 bytes. The first ten are a field; the caller overwrites the rest."""
    cdef uint64_t high = swap_bytes(<uint64_t>(value >> 64)), low = swap_bytes(<uint64_t>value)
    memcpy(target, &high, 8)
    memcpy(target + 8, &low, 8)


cdef inline void put_hex(uint8_t* target, uint128 number, int n_digits) noexcept nogil:
    cdef int place
    for place in range(n_digits):
        target[n_digits - 1 - place] = HEX_DIGITS[<int>(number >> 4 * place) & 15]


cdef inline void put_number(uint8_t* record, uint128 number, bint is_first) noexcept nogil:
    """Write the record's number. All but its last two digits rarely differ from those before."""
    if is_first or <uint8_t>number == 0:
        put_hex(record + 12, number, 32)
    else:
        memcpy(record + 12, record + 12 - RECORD, 16)
        memcpy(record + 28, record + 28 - RECORD, 8)
        memcpy(record + 36, record + 36 - RECORD, 4)
        memcpy(record + 40, record + 40 - RECORD, 2)
        put_hex(record + 42, number, 2)


cdef inline void put_filler(uint8_t* target, uint64_t bits) noexcept nogil:
    """Write the low 48 bits as 12 hexadecimal digits, each four times."""
    cdef int place
    for place in range(6):
        memcpy(target + 8 * place, fourfold_hex[<uint8_t>(bits >> (40 - 8 * place))], 8)


cdef inline void put_printable(uint8_t* target, uint32_t four_digits) noexcept nogil:
    memcpy(target, printable_pairs[four_digits % (BASE * BASE)], 2)
    memcpy(target + 2, printable_pairs[four_digits // (BASE * BASE)], 2)


def fill_binary(uint8_t[:, ::1] records, start):
    """Field j of record n is the top of record n + j's value, xor that field's mask.

    So with the tops laid end to end, each record is a window on them.
    """
    cdef uint8_t* record = start_of(records)
    cdef uint128 value = value_of(start), ahead
    cdef uint8_t tops[FIELD * BATCH + RECORD + 16]
    cdef uint8_t masks[RECORD]
    cdef size_t remaining = records.shape[0], count, i, place
    with nogil:
        memcpy(masks, FIELD_MASKS, RECORD)
        while remaining:
            count = min(remaining, <size_t>BATCH)
            for i in range(count):
                put_big_endian(&tops[FIELD * i], value)
                value = step(value)
            ahead = value
            for i in range(count, count + RECORD // FIELD - 1):
                put_big_endian(&tops[FIELD * i], ahead)
                ahead = step(ahead)
            for i in range(count):
                for place in range(RECORD):
                    record[place] = tops[FIELD * i + place] ^ masks[place]
                record += RECORD
            remaining -= count


def fill_ascii(uint8_t[:, ::1] records, start):
    cdef uint8_t* record = start_of(records)
    cdef uint128 value = value_of(start), number = to_uint128(start)
    cdef uint64_t high, low, four_digits = BASE * BASE * BASE * BASE
    cdef Py_ssize_t i
    with nogil:
        for i in range(records.shape[0]):
            high, low = <uint64_t>(value >> 64), <uint64_t>value
            put_printable(record, high % four_digits)
            put_printable(record + 4, high // four_digits % four_digits)
            memcpy(record + 8, printable_pairs[low % (BASE * BASE)], 2)
            memcpy(record + 10, b"  ", 2)
            put_number(record, number + i, i == 0)
            memcpy(record + 44, b"  ", 2)
            memcpy(record + 46, fourfold_hex[(low >> 44) & 255], 4)
            put_filler(record + 50, low)
            memcpy(record + 98, b"\r\n", 2)
            record += RECORD
            value = step(value)


def fill_teragen(uint8_t[:, ::1] records, start):
    """Hadoop's layout: the keys of `fill_binary`, and other bytes after them."""
    cdef uint8_t* record = start_of(records)
    cdef uint128 value = value_of(start), number = to_uint128(start)
    cdef Py_ssize_t i
    with nogil:
        for i in range(records.shape[0]):
            put_big_endian(record, value)
            memcpy(record + 10, b"\x00\x11", 2)
            put_number(record, number + i, i == 0)
            memcpy(record + 44, b"\x88\x99\xAA\xBB", 4)
            put_filler(record + 48, <uint64_t>value)
            memcpy(record + 96, b"\xCC\xDD\xEE\xFF", 4)
            record += RECORD
            value = step(value)


def skew_keys(uint8_t[:, ::1] records, start, uint64_t prefix, const uint8_t[::1] widths):
    """Overwrite the first bits of each key with the top bits of `prefix`.

    Six bits of the record's value pick how many, from the 64 `widths`.
    """
    cdef uint8_t* record = start_of(records)
    cdef uint128 value = value_of(start)
    cdef uint64_t kept[64]
    cdef uint64_t key, mask
    cdef Py_ssize_t i
    for i in range(64):
        kept[i] = swap_bytes(~<uint64_t>0 >> widths[i])
    prefix = swap_bytes(prefix)
    with nogil:
        for _ in range(records.shape[0]):
            mask = kept[(<uint64_t>value >> 32) & 63]
            memcpy(&key, record, 8)
            key = (key & mask) | (prefix & ~mask)
            memcpy(record, &key, 8)
            record += RECORD
            value = step(value)
