"""The radix sort for as many numbers as fit in a cache."""

from libc.string cimport memcpy, memset

from sortcore.keys._machine cimport bit_length, wide

cdef enum:
    VECTOR_BYTES = 64
    SCAN_STEP = 32  # Numbers that are checked with one branch.
    MAX_DIGIT_BITS = 12  # Two tables of counts stay in the L1 cache.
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
    cdef int64_t fall = 1
    find_fall(numbers, n, &fall)
    if fall >= n:
        return
    if n <= RANKING_LIMIT:
        sort_by_rank(numbers, spare, n)
        return
    cdef Number low, high
    find_bounds(numbers, n, &low, &high)
    if numbers[0] == high and numbers[n - 1] == low and reverse_if_falling(numbers, n):
        return
    low = low >> sorted_bits << sorted_bits
    cdef int top = max(bit_length(high - low), sorted_bits + 1)
    cdef int bits = min(top - sorted_bits, bit_length(n) + EXTRA_BITS, 2 * MAX_DIGIT_BITS)
    if top - sorted_bits <= min(bits + 3, 2 * MAX_DIGIT_BITS):  # Cheaper than looking for ties.
        bits = top - sorted_bits
    if bits <= min(MAX_DIGIT_BITS, bit_length(n) + 1):
        sort_by_one_digit(numbers, spare, n, low, top - bits, bits)
    else:
        sort_by_two_digits(numbers, spare, n, low, top - bits, (bits + 1) // 2)
    if top - bits > sorted_bits:
        sort_ties(numbers, spare, n, low, top - bits, sorted_bits)


cdef void rank(const Number* numbers, int64_t n, Number* ranks) noexcept nogil:
    """Store the place of each number in their stable order. `ranks` holds RANKING_LIMIT."""
    count_smaller(numbers, n, ranks)


cdef wide count_smaller(const Number* numbers, int64_t n, Number* ranks) noexcept nogil:
    """This takes n^2 comparisons, but in vectors and without a branch to mispredict."""
    cdef Number padded[RANKING_LIMIT]
    cdef Number counts[RANKING_LIMIT]
    cdef Number i, j, number, step = VECTOR_BYTES // sizeof(Number)
    cdef Number n_lanes = (n + step - 1) // step * step
    for i in range(n_lanes):
        padded[i], counts[i] = numbers[i] if i < <Number>n else 0, 0
    for j in range(<Number>n):
        number = numbers[j]
        for i in range(n_lanes):
            counts[i] += (number < padded[i]) | ((number == padded[i]) & (j < i))
    for i in range(n_lanes):
        ranks[i] = counts[i]


cdef void sort_by_rank(Number* numbers, Number* spare, int64_t n) noexcept nogil:
    cdef Number ranks[RANKING_LIMIT]
    cdef int64_t i
    count_smaller(numbers, n, ranks)
    for i in range(n):
        spare[ranks[i]] = numbers[i]
    memcpy(numbers, spare, n * sizeof(Number))


cdef wide find_bounds(const Number* numbers, int64_t n, Number* low, Number* high) noexcept nogil:
    cdef Number least = numbers[0], most = numbers[0]
    cdef int64_t i
    for i in range(n):
        least, most = min(least, numbers[i]), max(most, numbers[i])
    low[0], high[0] = least, most


cdef wide find_fall(const Number* numbers, int64_t n, int64_t* place) noexcept nogil:
    """Move `place` on to the next number that is below the one before it, or to the end."""
    cdef int64_t j, i = place[0]
    cdef Number falls
    while i + SCAN_STEP <= n:
        falls = 0
        for j in range(SCAN_STEP):
            falls |= numbers[i + j - 1] > numbers[i + j]
        if falls:
            break
        i += SCAN_STEP
    while i < n and numbers[i - 1] <= numbers[i]:
        i += 1
    place[0] = i


cdef bint reverse_if_falling(Number* numbers, int64_t n) noexcept nogil:
    cdef int64_t i
    for i in range(1, n):
        if numbers[i - 1] < numbers[i]:
            return False
    for i in range(n // 2):
        numbers[i], numbers[n - 1 - i] = numbers[n - 1 - i], numbers[i]
    return True


cdef inline void insertion_sort(Number* numbers, int64_t n) noexcept nogil:
    cdef Number number
    cdef int64_t i, j
    for i in range(1, n):
        number, j = numbers[i], i
        while j and numbers[j - 1] > number:
            numbers[j] = numbers[j - 1]
            j -= 1
        numbers[j] = number


cdef wide sort_by_one_digit(
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int bits
) noexcept nogil:
    cdef uint32_t places[1 << MAX_DIGIT_BITS]
    cdef int64_t i
    memset(places, 0, sizeof(uint32_t) << bits)
    for i in range(n):
        places[(numbers[i] - low) >> shift] += 1
    scatter(numbers, spare, n, low, shift, bits, places)
    memcpy(numbers, spare, n * sizeof(Number))


cdef wide sort_by_two_digits(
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
    while True:
        find_fall(numbers, n, &i)
        if i >= n:
            return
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
