/* Sums of per-record CRC-32s with the processor's own instructions, chosen at run time.
 *
 * Each `sum_*` function takes `count` records of `size` bytes. It computes their CRCs with no
 * initial or final inversion: the CRC is linear, so both amount to one xor with `crc_of_zeros`,
 * zlib's CRC of `size` zero bytes. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t (*CrcSum)(const uint8_t *records, size_t count, size_t size, uint32_t crc_of_zeros);

typedef struct {
    const char *name;
    CrcSum sum;
    size_t lanes;    /* `count` must be a multiple of this. */
    size_t min_size; /* `size` must be at least this. */
} CrcMethod;

#define MAX_CRC_METHODS 3
#define PREFETCH_BYTES 2048

#if defined(__x86_64__)
#include <immintrin.h>

/* Carry-less folding, with one record in each 128-bit lane. Leading zeros do not change an
 * uninverted CRC, so the first 1 to 16 bytes are padded to a whole lane. The constants are, with
 * their bits reflected, x^159 and x^95 modulo the polynomial P, then x^95 div P and P itself. */
#define DEFINE_FOLDING(name, features, Vector, LANES, load, repeat, shuffle, shift_down, multiply) \
    __attribute__((target(features))) static uint64_t name(                                        \
        const uint8_t *records, size_t count, size_t size, uint32_t crc_of_zeros)                  \
    {                                                                                              \
        const size_t head = (size - 1) % 16 + 1;                                                   \
        const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);\
        const Vector padding = repeat(_mm_add_epi8(places, _mm_set1_epi8((char)(head - 16))));     \
        const Vector fold = repeat(_mm_set_epi64x(0x0ccaa009e, 0x1751997d0));                      \
        const Vector barrett = repeat(_mm_set_epi64x(0x1db710641, (long long)0xb4e5b025f7011641)); \
        Vector sums = {0};                                                                         \
        uint64_t total = 0;                                                                        \
        for (; count; count -= LANES, records += LANES * size) {                                   \
            Vector x = shuffle(load(records, size), padding);                                      \
            for (size_t at = head; at < size; at += 16) {                                          \
                __builtin_prefetch(records + PREFETCH_BYTES + LANES * at);                         \
                x = multiply(x, fold, 0x00) ^ multiply(x, fold, 0x11) ^ load(records + at, size);  \
            }                                                                                      \
            x = multiply(x, fold, 0x10) ^ shift_down(x, 8);                                        \
            x ^= multiply(multiply(x, barrett, 0x00), barrett, 0x10);                              \
            sums += (x ^ (long long)crc_of_zeros) & 0xffffffff;                                    \
        }                                                                                          \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            total += sums[2 * lane + 1]; /* The CRC ends up in the upper half of its lane. */      \
        return total;                                                                              \
    }

#define LOAD_1(at, step) _mm_loadu_si128((const __m128i *)(at))
#define LOAD_2(at, step) _mm256_set_m128i(LOAD_1((at) + (step), 0), LOAD_1(at, 0))
#define LOAD_4(at, step) \
    _mm512_inserti64x4(_mm512_castsi256_si512(LOAD_2(at, step)), LOAD_2((at) + 2 * (step), step), 1)

DEFINE_FOLDING(sum_pclmul, "pclmul,ssse3", __m128i, 1, LOAD_1, (__m128i), _mm_shuffle_epi8,
               _mm_srli_si128, _mm_clmulepi64_si128)
DEFINE_FOLDING(sum_vpclmul_256, "vpclmulqdq,avx2", __m256i, 2, LOAD_2, _mm256_broadcastsi128_si256,
               _mm256_shuffle_epi8, _mm256_bsrli_epi128, _mm256_clmulepi64_epi128)
DEFINE_FOLDING(sum_vpclmul_512, "vpclmulqdq,avx512bw", __m512i, 4, LOAD_4, _mm512_broadcast_i32x4,
               _mm512_shuffle_epi8, _mm512_bsrli_epi128, _mm512_clmulepi64_epi128)

/* Store the methods that this processor has, fastest first, and return how many there are. */
static int find_crc_methods(CrcMethod *methods)
{
    int count = 0;
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512bw"))
        methods[count++] = (CrcMethod){"vpclmul-512", sum_vpclmul_512, 4, 16};
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2"))
        methods[count++] = (CrcMethod){"vpclmul-256", sum_vpclmul_256, 2, 16};
    if (__builtin_cpu_supports("pclmul") && __builtin_cpu_supports("ssse3"))
        methods[count++] = (CrcMethod){"pclmul", sum_pclmul, 1, 16};
    return count;
}

#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))

#ifdef __APPLE__
#define has_crc_instructions() 1
#else
#include <sys/auxv.h>
#define has_crc_instructions() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

#ifdef __clang__
#define WITH_CRC __attribute__((target("crc")))
#define crc_of_8 __builtin_arm_crc32d
#define crc_of_1 __builtin_arm_crc32b
#else
#define WITH_CRC __attribute__((target("+crc")))
#define crc_of_8 __builtin_aarch64_crc32x
#define crc_of_1 __builtin_aarch64_crc32b
#endif

/* Four records at once hide the instruction's latency. */
WITH_CRC static uint64_t sum_arm(
    const uint8_t *records, size_t count, size_t size, uint32_t crc_of_zeros)
{
    uint64_t total = 0, word;
    for (; count; count -= 4, records += 4 * size) {
        uint32_t crcs[4] = {0};
        size_t at = 0;
        for (; at + 8 <= size; at += 8)
            for (int lane = 0; lane < 4; lane++) {
                memcpy(&word, records + lane * size + at, 8);
                crcs[lane] = crc_of_8(crcs[lane], word);
            }
        for (; at < size; at++)
            for (int lane = 0; lane < 4; lane++)
                crcs[lane] = crc_of_1(crcs[lane], records[lane * size + at]);
        for (int lane = 0; lane < 4; lane++)
            total += crcs[lane] ^ crc_of_zeros;
    }
    return total;
}

static int find_crc_methods(CrcMethod *methods)
{
    methods[0] = (CrcMethod){"arm-crc", sum_arm, 4, 1};
    return has_crc_instructions() ? 1 : 0;
}

#else
#define find_crc_methods(methods) 0
#endif
