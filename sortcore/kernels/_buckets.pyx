"""Cuts the key space into buckets, and makes and sorts the tags of their rows.

Sampled splitters give ranges, and each range is cut evenly into buckets. A row's tag is the first
bits in which keys of its range can differ, above the row's number.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport UINT64_MAX, int32_t

from sortcore.kernels._radix cimport radix_sort
from sortcore.kernels._refine cimport add_run
from sortcore.keys._encoder cimport END, Layout, Word, next_depth, word_at
from sortcore.keys._machine cimport bit_length, readable, wide
from sortcore.keys._values cimport BATCH

cdef enum:
    IN_TAG = -2  # As `Range.resume`: it depends on the word of text, which the tag holds in full.
    MAX_BUCKETS = 1 << 14
    SCAN_STEP = 32  # Tags that are checked with one branch.


@cython.final
@cython.auto_pickle(False)
cdef class Buckets:
    """The buckets for rows of `encoder`, given the sorted splitters at `rows` of `splitters`."""

    def __cinit__(
        self, Encoder encoder not None, Encoder splitters not None, rows, uint32_t per_range
    ):
        self.encoder, self.per_range = encoder, per_range
        self.row_bits = bit_length(encoder.n_rows)
        self.table = RangeTable(splitters, rows)
        self.n_ranges = len(rows) + 1
        self.n_buckets = self.n_ranges * per_range
        if not 0 < self.n_buckets <= MAX_BUCKETS:
            raise ValueError(f"{self.n_buckets} buckets are too many.")
        self.ranges = <Range*>PyMem_Calloc(self.n_ranges, sizeof(Range))
        if not self.ranges:
            raise MemoryError
        cdef const int64_t* numbers = <const int64_t*>readable(rows, 8, len(rows))
        cdef int64_t i
        for i in range(self.n_ranges):
            measure_range(self, i, splitters, numbers)
        choose_filler(self)

    def __dealloc__(self):
        PyMem_Free(self.ranges)

    def is_one_key(self, int64_t bucket):
        """Return whether all the keys in a bucket are equal, so that it needs no sorting."""
        return 0 <= bucket < self.n_buckets and self.ranges[bucket // self.per_range].is_one_key

    cdef void tag(self, Batch* batch, uint64_t* tags, uint16_t* buckets) noexcept nogil:
        """Store the tag and the bucket of each row of a batch."""
        cdef int32_t numbers[BATCH]
        cdef uint64_t fillers[BATCH]
        cdef Depth depth = self.table.classify_batch(self.encoder, batch, numbers)
        move_to_ranges(self, batch, depth, numbers)
        if self.filler_depth != END:
            self.encoder.encode(self.filler_depth, batch.rows, batch.n, batch.consecutive, fillers)
        pack(self, batch, numbers, fillers, tags, buckets)

    cdef void sort(
        self, int64_t bucket, uint64_t* tags, int64_t n, Refiner refiner
    ) noexcept nogil:
        """Replace the tags of a bucket, given in input order, by its rows in order of key."""
        cdef Range within = self.ranges[bucket // self.per_range]
        cdef uint64_t row_mask = (<uint64_t>1 << self.row_bits) - 1
        cdef int64_t start, i = 1
        cdef Depth depth = within.resume
        if not within.is_one_key:
            radix_sort(tags, refiner.spare, n, self.row_bits)
        while within.resume != END:
            find_tie(tags, n, row_mask, &i)
            if i >= n:
                break
            start = i - 1
            while i < n and tags[start] ^ tags[i] <= row_mask:
                i += 1
            if within.resume == IN_TAG:
                depth = next_depth(
                    self.encoder.layout, within.depth, (tags[start] >> within.lead) + within.low
                )
            if depth != END:
                add_run(refiner, start, i, depth)
        keep_rows(tags, n, row_mask)
        refiner.refine(<int64_t*>tags)


cdef wide pack(
    Buckets self, const Batch* batch, const int32_t* numbers, const uint64_t* fillers,
    uint64_t* tags, uint16_t* buckets,
) noexcept nogil:
    cdef uint64_t prefixes[BATCH]
    cdef uint32_t scales[BATCH]
    cdef const Range* ranges = self.ranges
    cdef const Range* within
    cdef uint64_t row_mask = (<uint64_t>1 << self.row_bits) - 1
    cdef uint32_t per_range = self.per_range
    cdef int64_t i, shift, n = batch.n
    for i in range(n):
        within = &ranges[numbers[i]]
        prefixes[i], scales[i] = (batch.words[i] - within.low) << within.lead, within.scale
    if self.filler_depth != END:
        shift = 64 - word_at(self.encoder.layout, self.filler_depth).bits
        for i in range(n):
            within = &ranges[numbers[i]]
            prefixes[i] |= (fillers[i] << shift & within.filler_mask) >> 1 >> 63 - within.lead
    for i in range(n):
        tags[i] = prefixes[i] & ~row_mask | <uint64_t>batch.rows[i]
    for i in range(n):  # The limit matters only if the row changed while it was being read.
        buckets[i] = numbers[i] * per_range + min(
            <uint32_t>(prefixes[i] >> 52) * scales[i] >> 16, per_range - 1
        )


cdef wide find_tie(
    const uint64_t* tags, int64_t n, uint64_t row_mask, int64_t* place
) noexcept nogil:
    """Move `place` on to the next tag with the same prefix as the one before it, or to the end."""
    cdef int64_t j, i = place[0]
    cdef uint64_t ties
    while i + SCAN_STEP <= n:
        ties = 0
        for j in range(SCAN_STEP):
            ties |= tags[i + j - 1] ^ tags[i + j] <= row_mask
        if ties:
            break
        i += SCAN_STEP
    while i < n and tags[i - 1] ^ tags[i] > row_mask:
        i += 1
    place[0] = i


cdef wide keep_rows(uint64_t* tags, int64_t n, uint64_t row_mask) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        tags[i] &= row_mask


cdef inline void move_to_ranges(
    Buckets buckets, Batch* batch, Depth depth, const int32_t* numbers
) noexcept nogil:
    """Bring each row to its range's depth from `depth`, or if that is END, from its own."""
    cdef int picks[BATCH]
    cdef Depth depths[BATCH]
    cdef Depth differences = 0
    cdef int i, n = batch.n
    if depth == 0:  # No row went deeper, so none of their ranges lies deeper.
        return
    for i in range(n):
        picks[i], depths[i] = i, buckets.ranges[numbers[i]].depth
        differences |= depths[i] ^ depth
    if depth != END:
        if not differences:
            return
        for i in range(n):
            batch.depths[i] = depth
    buckets.encoder.move(batch, picks, depths, n)


cdef void measure_range(
    Buckets buckets, int64_t number, Encoder splitters, const int64_t* rows
) noexcept:
    """Find the first word in which the two splitters around a range differ."""
    cdef Layout layout = splitters.layout
    cdef Range* within = &buckets.ranges[number]
    cdef uint64_t low = 0, high = UINT64_MAX >> 64 - word_at(layout, 0).bits
    cdef bint has_low = number > 0, has_high = number < buckets.n_ranges - 1
    while True:
        if has_low:
            splitters.encode(within.depth, rows + number - 1, 1, False, &low)
        if has_high:
            splitters.encode(within.depth, rows + number, 1, False, &high)
        within.resume = next_depth(layout, within.depth, low)
        if low != high or not (has_low and has_high) or within.resume == END:
            break
        within.depth = within.resume
    within.is_one_key = low == high and within.resume == END
    within.low, within.lead = low, 64 - bit_length((high - low) | 1)
    cdef uint64_t top = (((high - low) | 1) << within.lead) >> 52
    within.scale = ((<uint64_t>buckets.per_range << 16) - 1) // (top + 1)
    if within.is_one_key:
        return
    if within.lead < <uint32_t>buckets.row_bits:
        within.resume = within.depth
    elif word_at(layout, within.depth).is_text:
        within.resume = IN_TAG


cdef int choose_filler(Buckets buckets) except -1:
    """Where narrow ranges leave tags half empty, fill them from the next word of the key.

    That spares a second visit to the rows. Only the word that most ranges want is read.
    """
    cdef Layout layout = buckets.encoder.layout
    cdef Range* within
    cdef const Word* filler
    cdef int64_t i
    # From this lead on, a range has under 8 words for each of its rows, and many rows tie.
    cdef uint32_t crowded = 64 - bit_length(8 * buckets.encoder.n_rows // buckets.n_ranges)
    wanted = [
        buckets.ranges[i].resume for i in range(buckets.n_ranges)
        if buckets.ranges[i].resume > buckets.ranges[i].depth and buckets.ranges[i].lead >= crowded
    ]
    buckets.filler_depth = END
    if 8 * len(wanted) < buckets.n_ranges:
        return 0
    buckets.filler_depth = sorted(wanted)[len(wanted) // 2]
    filler = word_at(layout, buckets.filler_depth)
    for i in range(buckets.n_ranges):
        within = &buckets.ranges[i]
        if within.resume == buckets.filler_depth and within.resume > within.depth:
            within.filler_mask = UINT64_MAX
            if filler.bits <= <int>within.lead - buckets.row_bits:  # Text never fits.
                within.resume = next_depth(layout, buckets.filler_depth, 0)
    return 0
