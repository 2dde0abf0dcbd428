/* Unaligned loads, bit counts and prefetch, as GCC and Clang spell them on every processor. */
#ifndef SORTCORE_MACHINE_H
#define SORTCORE_MACHINE_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "graysort needs a little-endian processor"
#endif

static inline uint16_t load16(const void *p) { uint16_t v; memcpy(&v, p, 2); return v; }
static inline uint32_t load32(const void *p) { uint32_t v; memcpy(&v, p, 4); return v; }
static inline uint64_t load64(const void *p) { uint64_t v; memcpy(&v, p, 8); return v; }

static inline int bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

/* Takes the distance apart, because the address may lie outside any object. */
static inline void prefetch(const void *p, int64_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)p + (uintptr_t)distance));
}

#endif
