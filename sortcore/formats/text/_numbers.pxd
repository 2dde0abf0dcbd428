from libc.stdint cimport int64_t, uint8_t


cdef enum:
    MISFIT = -1  # In place of a length: the text is not a value of the type.
    MAX_GROWTH = 16  # No code is longer than twice its text, and this much.


cdef struct Span:
    const uint8_t* at
    const uint8_t* stop


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline uint8_t byte_before(const uint8_t* place) noexcept nogil:
    return (place - 1)[0]


cdef inline bint skip(Span* text, uint8_t byte) noexcept nogil:
    """Pass over `byte` if it comes next."""
    cdef bint found = text.at < text.stop and text.at[0] == byte
    text.at += found
    return found


cdef inline int64_t skip_digits(Span* text) noexcept nogil:
    cdef const uint8_t* start = text.at
    while text.at < text.stop and is_digit(text.at[0]):
        text.at += 1
    return text.at - start


cdef inline void invert(uint8_t* code, int64_t length) noexcept nogil:
    cdef int64_t i
    for i in range(length):
        code[i] = ~code[i]


cdef bint skip_word(Span* text, const char* word) noexcept nogil
cdef bint skip_any(Span* text, const char** words, int n_words) noexcept nogil
cdef int64_t encode_digits(const uint8_t* digits, int64_t n, uint8_t* code) noexcept nogil
cdef int64_t encode_leading_number(Span text, uint8_t* code) noexcept nogil
cdef int64_t encode_number(Span text, uint8_t point, bint grouped, uint8_t* code) noexcept nogil
