// What every C workload shares: its entry point, seeded inputs and the checksum.
// A workload defines `run`. Nothing depends on the width of a pointer or of `long`.
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static uint64_t checksum = 0xcbf29ce484222325u;

static inline void checksum_add(uint64_t value) {
    uint64_t mixed = (checksum ^ value) * 0x100000001b3u;
    checksum = mixed << 23 | mixed >> 41;
}

static inline void checksum_add_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    checksum_add(bits);
}

static inline void checksum_add_bytes(const void *bytes, size_t length) {
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length - at >= 8) memcpy(&word, (const char *)bytes + at, 8);
        else memcpy(&word, (const char *)bytes + at, length - at);
        checksum_add(word);
    }
}

// SplitMix64.
static inline uint64_t random_bits(void) {
    static uint64_t state;
    uint64_t z = state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static inline uint32_t random_below(uint32_t limit) {
    return (random_bits() >> 32) * limit >> 32;
}

static inline double random_unit(void) {
    return (double)(random_bits() >> 11) / 9007199254740992.0;
}

// Takes up to `size` from the work that is left, which keeps time linear and memory bounded.
static inline uint32_t next_batch(uint32_t *work, uint32_t size) {
    uint32_t batch = *work < size ? *work : size;
    *work -= batch;
    return batch;
}

static inline _Noreturn void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static void run(uint32_t work);

int main(int argc, char **argv) {
    if (argc != 2) fail("the only argument is the work size");
    run(strtoul(argv[1], NULL, 10));
    printf("%016" PRIx64 "\n", checksum);
    return 0;
}
