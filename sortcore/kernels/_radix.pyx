"""The radix sort for as many numbers as fit in a cache."""

from libc.string cimport memcpy, memset

from sortcore.keys._machine cimport bit_length, wide

cdef enum:
    VECTOR_BYTES = 64
    SCAN_STEP = 32  # Numbers that are checked with one branch.
    MAX_DIGIT_BITS = 12  # Two tables of counts stay in the L1 cache.
    # Sorting by this many bits more than it takes to count the numbers leaves few of them tied.
    EXTRA_BITS = 6
    # With 32 bits, one pass into tiny groups and exchanges in vectors beat a second pass.
    MIN_EXCHANGED = 1024
    MAX_GROUPS = 1 << 14
    GROUP_SIZE = 3  # The mean is from half of this up to this.
    EXCHANGE_ROUNDS = 5  # They sort a group of up to twice as many numbers.
    TILE = 1024  # Pairs that go through the rounds together, in the L1 cache.


cdef void radix_sort(Number* numbers, Number* spare, int64_t n, int sorted_bits) noexcept nogil:
    """Sort under 2^32 numbers. Those that differ only in the low `sorted_bits` are in order.

    One or two passes order them by the top bits of their range, and the ties that remain are
    sorted in the same way. Each level uses up at least 8 bits, which bounds the recursion.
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
    cdef int shift = bit_length(GROUP_SIZE * <uint64_t>(high - low) // n >> 1)
    if Number is uint32_t and n >= MIN_EXCHANGED and shift and (high - low) >> shift < MAX_GROUPS:
        sort_by_one_digit(numbers, spare, n, low, shift, ((high - low) >> shift) + 1)
        exchange_neighbours(numbers, n)
        sort_ties(numbers, spare, n, low, shift, sorted_bits)
        return
    low = low >> sorted_bits << sorted_bits
    cdef int top = max(bit_length(high - low), sorted_bits + 1)
    cdef int bits = min(top - sorted_bits, bit_length(n) + EXTRA_BITS, 2 * MAX_DIGIT_BITS)
    if top - sorted_bits <= min(bits + 3, 2 * MAX_DIGIT_BITS):  # Cheaper than looking for ties.
        bits = top - sorted_bits
    if bits <= min(MAX_DIGIT_BITS, bit_length(n) + 1):
        sort_by_one_digit(numbers, spare, n, low, top - bits, 1 << bits)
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
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int64_t n_digits
) noexcept nogil:
    cdef uint32_t places[MAX_GROUPS]
    cdef int64_t i
    memset(places, 0, sizeof(uint32_t) * n_digits)
    for i in range(n):
        places[(numbers[i] - low) >> shift] += 1
    scatter(numbers, spare, n, low, shift, <Number>-1, places, n_digits)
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
    scatter(numbers, spare, n, low, shift, mask, minor, mask + 1)
    scatter(spare, numbers, n, low, shift + bits, mask, major, mask + 1)


cdef inline void scatter(
    const Number* source, Number* target, int64_t n, Number low, int shift, Number mask,
    uint32_t* counts, int64_t n_digits,
) noexcept nogil:
    """Move numbers into the order of one digit, given how many have each value of it."""
    cdef Number number, digit
    cdef uint32_t place = 0
    cdef int64_t i
    for i in range(n_digits):
        counts[i], place = place, place + counts[i]
    for i in range(n):
        number = source[i]
        digit = (number - low) >> shift & mask
        place = counts[digit]
        counts[digit] = place + 1
        target[place] = number


cdef wide exchange_neighbours(Number* numbers, int64_t n) noexcept nogil:
    """Run some rounds of an odd-even transposition sort, on tiles that overlap a little."""
    cdef Number evens[TILE + 1]
    cdef Number odds[TILE]
    cdef int64_t i, n_pairs
    while n > 4 * EXCHANGE_ROUNDS:
        n_pairs = min(n // 2, TILE)
        for i in range(n_pairs):
            evens[i], odds[i] = numbers[2 * i], numbers[2 * i + 1]
        evens[n_pairs] = <Number>-1
        for _ in range(EXCHANGE_ROUNDS):
            order_pairs(evens, odds, n_pairs)
            order_pairs(odds, evens + 1, n_pairs)
        for i in range(n_pairs):
            numbers[2 * i], numbers[2 * i + 1] = evens[i], odds[i]
        numbers += 2 * (n_pairs - EXCHANGE_ROUNDS)
        n -= 2 * (n_pairs - EXCHANGE_ROUNDS)


cdef inline void order_pairs(Number* lows, Number* highs, int64_t n) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        lows[i], highs[i] = min(lows[i], highs[i]), max(lows[i], highs[i])


cdef void sort_ties(
    Number* numbers, Number* spare, int64_t n, Number low, int shift, int sorted_bits
) noexcept nogil:
    """Finish numbers that are in order but for the low `shift` bits of their distance to `low`."""
    cdef Span run = Span(0, 0)
    cdef Number* tied
    while find_unsorted_run(numbers, n, low, shift, &run):
        tied = numbers + run.start
        if run.stop - run.start == 2:
            tied[0], tied[1] = tied[1], tied[0]
        else:
            radix_sort(tied, spare, run.stop - run.start, sorted_bits)


cdef bint find_unsorted_run(
    const Number* numbers, int64_t n, Number low, int shift, Span* run
) noexcept nogil:
    """Move `run` on to the next numbers that are out of order and tie in `(x - low) >> shift`."""
    cdef int64_t fall = run.stop + 1
    find_fall(numbers, n, &fall)
    if fall >= n:
        return False
    cdef Number digits = (numbers[fall] - low) >> shift
    cdef int64_t start = fall - 1, stop = fall + 1
    while start and (numbers[start - 1] - low) >> shift == digits:
        start -= 1
    while stop < n and (numbers[stop] - low) >> shift == digits:
        stop += 1
    run[0] = Span(start, stop)
    return True
