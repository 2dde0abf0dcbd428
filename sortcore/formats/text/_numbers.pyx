"""Turns numbers written as text into bytes whose order is exactly that of their values.

A number is 0.DIGITS times a power of ten. Its code is the power, then the digits in pairs, all
inverted if it is negative. No code is the start of another, so codes can be joined into one key.
"""

cdef enum:
    ZERO = 0x80
    TINY = 0x81  # Four bytes of the power follow, as they do after HUGE.
    POWER_ZERO = 0xBE
    MAX_SHORT_POWER = 60
    HUGE = 0xFB
    INFINITE = 0xFC
    MAX_EXPONENT_DIGITS = 9
    N_CURRENCIES = 19
    LEAD_BYTES = 5  # The digits wait this far into the code's buffer, until they are paired.

# Marks that may stand around a number. Those of one byte are how Windows-1252 spells the others.
cdef const char* CURRENCIES[N_CURRENCIES]
CURRENCIES[:] = [
    b"$", b"\xe2\x82\xac", b"\xc2\xa3", b"\xc2\xa5", b"\x80", b"\xa3", b"\xa5",  # $ € £ ¥
    b"\xe2\x82\xb9", b"\xe2\x82\xa9", b"\xe2\x82\xbd", b"\xe2\x82\xba", b"z\xc5\x82",  # ₹ ₩ ₽ ₺ zł
    b"eur", b"usd", b"gbp", b"chf", b"jpy", b"us$", b"r$",
]
cdef const char* SPACES[4]
SPACES[:] = [b" ", b"\xc2\xa0", b"\xe2\x80\xaf", b"\xa0"]


cdef struct Number:
    uint8_t* digits
    int64_t n_digits
    int64_t power
    bint is_negative


cdef int64_t encode_leading_number(Span text, uint8_t* code) noexcept nogil:
    """Read as `sort -n` does: blanks, a minus, digits and a point. No digits mean zero."""
    cdef Number number = Number(code + LEAD_BYTES, 0, 0, False)
    while text.at < text.stop and is_blank(text.at[0]):
        text.at += 1
    number.is_negative = skip(&text, c"-")
    number.power = read_digits(&text, &number)
    if skip(&text, c"."):
        read_digits(&text, &number)
    return finish(number, code)


cdef int64_t encode_number(Span text, uint8_t point, bint grouped, uint8_t* code) noexcept nogil:
    """Read all of the text as a number. With `grouped`, the other of `.` and `,` may group it."""
    cdef Number number = Number(code + LEAD_BYTES, 0, 0, False)
    cdef bint has_sign = False
    if not is_digit(text.at[0]):
        if not is_digit(byte_before(text.stop)) and is_accounting_zero(text):
            return finish(number, code)
        has_sign = read_prefix(&text, &number)
        if skip_word(&text, b"inf"):
            skip_word(&text, b"inity")
            code[0] = ~INFINITE if number.is_negative else INFINITE
            return 1 if text.at == text.stop else MISFIT
    number.power = read_digits(&text, &number)
    if text.at < text.stop and text.at[0] != point and not read_groups(
        &text, &number, (c"." + c"," - point) if grouped else c"'"
    ):
        return MISFIT
    if skip(&text, point):
        read_digits(&text, &number)
    if not number.n_digits or (text.at < text.stop and not read_suffix(&text, &number, has_sign)):
        return MISFIT
    return finish(number, code)


cdef inline int64_t read_digits(Span* text, Number* number) noexcept nogil:
    cdef const uint8_t* start = text.at
    cdef const uint8_t* stop = text.stop
    cdef uint8_t* digits = number.digits + number.n_digits
    cdef int64_t n = 0
    while start + n < stop and is_digit(start[n]):
        digits[n] = start[n]
        n += 1
    text.at += n
    number.n_digits += n
    return n


cdef bint is_accounting_zero(Span text) noexcept nogil:
    """A spreadsheet's accounting format writes zero as a dash beside the currency."""
    cdef bint has_currency = skip_currency(&text)
    skip_spaces(&text)
    if not skip(&text, c"-"):
        return False
    skip_spaces(&text)
    return (has_currency or skip_currency(&text)) and text.at == text.stop


cdef inline bint skip_currency(Span* text) noexcept nogil:
    return skip_any(text, CURRENCIES, N_CURRENCIES)


cdef inline void skip_spaces(Span* text) noexcept nogil:
    while skip_any(text, SPACES, 4):
        pass


cdef bint read_prefix(Span* text, Number* number) noexcept nogil:
    """Read a sign and a currency, in either order. Return whether there was a sign."""
    cdef bint has_sign = read_sign(text, number)
    if text.at < text.stop and not is_digit(text.at[0]) and skip_currency(text):
        skip_spaces(text)
        return has_sign or read_sign(text, number)
    return has_sign


cdef inline bint read_sign(Span* text, Number* number) noexcept nogil:
    if byte_before(text.stop) == c")" and skip(text, c"("):  # As accountants write a loss.
        text.stop, number.is_negative = text.stop - 1, True
        return True
    number.is_negative = skip(text, c"-") or skip_word(text, b"\xe2\x88\x92")
    return number.is_negative or skip(text, c"+")


cdef bint read_groups(Span* text, Number* number, uint8_t mark) noexcept nogil:
    """Read the rest of 1,234,567 or 12,34,567. Return whether the groups, if any, are sound."""
    cdef Span rest = text[0]
    cdef int64_t length = 3
    if not 1 <= number.n_digits <= 3 or number.digits[0] == c"0":
        return True
    while skip(&rest, mark) or skip(&rest, c"'") or skip_any(&rest, SPACES, 4):
        if rest.at == rest.stop or not is_digit(rest.at[0]):
            break
        length = read_digits(&rest, number)
        if not 2 <= length <= 3:
            return False
        text[0], number.power = rest, number.n_digits
    return length == 3


cdef bint read_suffix(Span* text, Number* number, bint has_sign) noexcept nogil:
    """Read an exponent, a trailing minus and a unit. Return whether that was all."""
    cdef Span rest = text[0]
    cdef int64_t exponent = 0, sign = 1, n_digits, i
    if skip_word(&rest, b"e"):
        if not skip(&rest, c"+") and skip(&rest, c"-"):
            sign = -1
        digits = rest.at
        n_digits = skip_digits(&rest)
        if 1 <= n_digits <= MAX_EXPONENT_DIGITS:
            for i in range(n_digits):
                exponent = 10 * exponent + digits[i] - c"0"
            number.power += sign * exponent
            text[0] = rest
    if not has_sign and skip(text, c"-"):
        number.is_negative = True
    skip_spaces(text)
    if skip(text, c"%"):
        number.power -= 2
    else:
        skip_currency(text)
    return text.at == text.stop


cdef inline int64_t finish(Number number, uint8_t* code) noexcept nogil:
    cdef int64_t length = 1, i
    while number.n_digits and number.digits[0] == c"0":
        number.digits += 1
        number.n_digits -= 1
        number.power -= 1
    if not number.n_digits:
        code[0] = ZERO
        return 1
    if -MAX_SHORT_POWER <= number.power <= MAX_SHORT_POWER:
        code[0] = POWER_ZERO + number.power
    else:
        code[0], length = TINY if number.power < 0 else HUGE, LEAD_BYTES
        for i in range(4):  # A row's length and the exponent add up to less than 2^31.
            code[4 - i] = <uint8_t>((number.power + (<int64_t>1 << 31)) >> 8 * i)
    length += encode_digits(number.digits, number.n_digits, code + length)
    if number.is_negative:
        invert(code, length)
    return length


cdef int64_t encode_digits(const uint8_t* digits, int64_t n, uint8_t* code) noexcept nogil:
    """Encode the digits after a point. Each byte is twice a pair, plus 1 if more pairs follow."""
    cdef int64_t i
    while n and digits[n - 1] == c"0":
        n -= 1
    for i in range(n // 2):
        code[i] = 20 * (digits[2 * i] - c"0") + 2 * (digits[2 * i + 1] - c"0") + 1
    if n % 2:
        code[n // 2] = 20 * (digits[n - 1] - c"0")
    elif n:
        code[n // 2 - 1] -= 1
    return (n + 1) // 2


cdef bint skip_word(Span* text, const char* word) noexcept nogil:
    """Pass over `word` if it comes next, in either letter case."""
    cdef const uint8_t* at = text.at
    cdef uint8_t byte
    while word[0]:
        if at == text.stop:
            return False
        byte = at[0] | 0x20 if c"A" <= at[0] <= c"Z" else at[0]
        if byte != <uint8_t>word[0]:
            return False
        at, word = at + 1, word + 1
    text.at = at
    return True


cdef bint skip_any(Span* text, const char** words, int n_words) noexcept nogil:
    cdef int i
    for i in range(n_words):
        if skip_word(text, words[i]):
            return True
    return False
