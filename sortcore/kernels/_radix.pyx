"""The radix sort for as many numbers as fit in a cache."""

from libc.string cimport memcpy, memset

from sortcore.keys._machine cimport bit_length

cdef enum:
    INSERTION_LIMIT = 24
    MAX_DIGIT_BITS = 11  # Two tables of counts stay in the L1 cache.
    # Sorting by this many bits more than it takes to count the numbers leaves few of them tied.
    EXTRA_BITS = 6


cdef void radix_sort(Number* numbers, Number* spare, int64_t n, int sorted_bits) noexcept nogil:
    """Sort under 2^32 numbers. Those that differ only in the low `sorted_bits` are in order.

    One or two passes order them by the top bits of their range, and the ties that remain are
    sorted in the same way. Each level uses up at least 10 bits, which bounds the recursion.
    """
    if n <= INSERTION_LIMIT:
        insertion_sort(numbers, n)
        return
    cdef int64_t i = 1
    while i < n and numbers[i - 1] <= numbers[i]:
        i += 1
    if i == n:
        return
    cdef Number low = numbers[0], high = numbers[0]
    for i in range(n):
        low, high = min(low, numbers[i]), max(high, numbers[i])
    low = low >> sorted_bits << sorted_bits
    cdef int top = max(bit_length(high - low), sorted_bits + 1)
    cdef int bits = min(top - sorted_bits, bit_length(n) + EXTRA_BITS, 2 * MAX_DIGIT_BITS)
    if bits <= min(MAX_DIGIT_BITS, bit_length(n) + 1):
        sort_by_one_digit(numbers, spare, n, low, top - bits, bits)
    else:
        sort_by_two_digits(numbers, spare, n, low, top - bits, (bits + 1) // 2)
    if top - bits > sorted_bits:
        sort_ties(numbers, spare, n, low, top - bits, sorted_bits)


cdef inline void insertion_sort(Number* numbers, int64_t n) noexcept nogil:
    cdef Number number
    cdef int64_t i, j
    for i in range(1, n):
        number, j = numbers[i], i
        while j and numbers[j - 1] > number:
            numbers[j] = numbers[j - 1]
            j -= 1
        numbers[j] = number


cdef void sort_by_one_digit(
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int bits
) noexcept nogil:
    cdef uint32_t places[1 << MAX_DIGIT_BITS]
    cdef int64_t i
    memset(places, 0, sizeof(uint32_t) << bits)
    for i in range(n):
        places[(numbers[i] - low) >> shift] += 1
    scatter(numbers, spare, n, low, shift, bits, places)
    memcpy(numbers, spare, n * sizeof(Number))


cdef void sort_by_two_digits(
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int bits
) noexcept nogil:
    cdef uint32_t minor[1 << MAX_DIGIT_BITS]
    cdef uint32_t major[1 << MAX_DIGIT_BITS]
    cdef Number digits, mask = (1 << bits) - 1
    cdef int64_t i
    memset(minor, 0, sizeof(uint32_t) << bits)
    memset(major, 0, sizeof(uint32_t) << bits)
    for i in range(n):
        digits = (numbers[i] - low) >> shift
        minor[digits & mask] += 1
        major[digits >> bits] += 1
    scatter(numbers, spare, n, low, shift, bits, minor)
    scatter(spare, numbers, n, low, shift + bits, bits, major)


cdef inline void scatter(
    const Number* source, Number* target, int64_t n, Number low, int shift, int bits,
    uint32_t* counts,
) noexcept nogil:
    """Move numbers into the order of one digit, given how many have each value of it."""
    cdef Number number, digit, mask = (1 << bits) - 1
    cdef uint32_t place = 0
    cdef int64_t i
    for i in range(1 << bits):
        counts[i], place = place, place + counts[i]
    for i in range(n):
        number = source[i]
        digit = (number - low) >> shift & mask
        place = counts[digit]
        counts[digit] = place + 1
        target[place] = number


cdef void sort_ties(
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int sorted_bits
) noexcept nogil:
    """Finish numbers that are in order but for the low `shift` bits of their distance to `low`."""
    cdef int64_t start, stop, i = 1
    cdef Number digits
    while i < n:
        if numbers[i - 1] <= numbers[i]:
            i += 1
            continue
        digits = (numbers[i] - low) >> shift
        start, stop = i - 1, i + 1
        while start and (numbers[start - 1] - low) >> shift == digits:
            start -= 1
        while stop < n and (numbers[stop] - low) >> shift == digits:
            stop += 1
        if stop - start == 2:
            numbers[start], numbers[i] = numbers[i], numbers[start]
        else:
            radix_sort(numbers + start, spare, stop - start, sorted_bits)
        i = stop + 1
