/* Unaligned loads, bit counts and prefetch for GCC and Clang, and the tuning for x86. */
#ifndef SORTCORE_MACHINE_H
#define SORTCORE_MACHINE_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "graysort needs a little-endian processor"
#endif

/* A function marked WIDE is compiled for AVX-512, for AVX2 and for any processor, and the loader
   picks one. Other systems, and the sanitized build that the tests also run, have only the last. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__)
#define TUNED_FOR_X86 1
#define WIDE __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define WIDE
#endif

/* One step down a search tree laid out as a heap. GCC takes five instructions for these two. */
static inline uint64_t descend(uint64_t place, const uint64_t *pivot, uint64_t word) {
#ifdef TUNED_FOR_X86
    __asm__("cmp %2, %1; adc %0, %0" : "+r"(place) : "m"(*pivot), "r"(word) : "cc");
    return place;
#else
    return 2 * place + (word > *pivot);
#endif
}

static inline uint16_t load16(const void *p) { uint16_t v; memcpy(&v, p, 2); return v; }
static inline uint32_t load32(const void *p) { uint32_t v; memcpy(&v, p, 4); return v; }
static inline uint64_t load64(const void *p) { uint64_t v; memcpy(&v, p, 8); return v; }

static inline int bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

/* Takes the distance apart, because the address may lie outside any object. */
static inline void prefetch(const void *p, int64_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)p + (uintptr_t)distance));
}

#endif
