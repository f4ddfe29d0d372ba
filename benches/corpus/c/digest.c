// Seals 256-byte packets: ChaCha20 encrypts, then SHA-256, SipHash-2-4 and CRC-32 sum them.
// The work is the number of packets.

#include "guest.h"

enum { PACKET = 256 };

static uint32_t rotl32(uint32_t x, int n) { return x << n | x >> (32 - n); }
static uint32_t rotr32(uint32_t x, int n) { return x >> n | x << (32 - n); }
static uint64_t rotl64(uint64_t x, int n) { return x << n | x >> (64 - n); }

static inline void quarter_round(uint32_t *x, int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotl32(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotl32(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotl32(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotl32(x[b] ^ x[c], 7);
}

static void chacha20_xor(uint32_t state[16], uint8_t block[64]) {
    uint32_t x[16];
    memcpy(x, state, sizeof x);
    for (int round = 0; round < 10; round++) {
        quarter_round(x, 0, 4, 8, 12), quarter_round(x, 1, 5, 9, 13);
        quarter_round(x, 2, 6, 10, 14), quarter_round(x, 3, 7, 11, 15);
        quarter_round(x, 0, 5, 10, 15), quarter_round(x, 1, 6, 11, 12);
        quarter_round(x, 2, 7, 8, 13), quarter_round(x, 3, 4, 9, 14);
    }
    for (int i = 0; i < 64; i++) block[i] ^= (x[i / 4] + state[i / 4]) >> i % 4 * 8;
    state[12]++;
}

static uint32_t sha_constants[64], sha_start[8];

// The first 32 bits after the point of a square or cube root, by bisection.
static uint32_t root_fraction(uint32_t prime, int degree) {
    uint64_t root = 0;
    for (uint64_t bit = 1ull << 34; bit; bit >>= 1) {
        double x = (double)(root | bit) / 4294967296.0;
        if ((degree == 2 ? x * x : x * x * x) <= prime) root |= bit;
    }
    return (uint32_t)root;
}

static void sha256_prepare(void) {
    for (uint32_t candidate = 2, found = 0; found < 64; candidate++) {
        uint32_t factor = 2;
        while (factor * factor <= candidate && candidate % factor) factor++;
        if (factor * factor <= candidate) continue;
        if (found < 8) sha_start[found] = root_fraction(candidate, 2);
        sha_constants[found++] = root_fraction(candidate, 3);
    }
}

static void sha256_block(uint32_t state[8], const uint8_t *block) {
    uint32_t w[64];
    for (int i = 0; i < 16; i++, block += 4)
        w[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
    for (int i = 16; i < 64; i++) {
        uint32_t low = rotr32(w[i - 15], 7) ^ rotr32(w[i - 15], 18) ^ w[i - 15] >> 3;
        uint32_t high = rotr32(w[i - 2], 17) ^ rotr32(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + low + w[i - 7] + high;
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 64; i++) {
        uint32_t t1 = h + (rotr32(e, 6) ^ rotr32(e, 11) ^ rotr32(e, 25)) + ((e & f) ^ (~e & g)) +
                      sha_constants[i] + w[i];
        uint32_t t2 = (rotr32(a, 2) ^ rotr32(a, 13) ^ rotr32(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static void sha256(const uint8_t packet[PACKET], uint32_t digest[8]) {
    static const uint8_t padding[64] = {0x80, [62] = PACKET * 8 >> 8};
    memcpy(digest, sha_start, sizeof sha_start);
    for (int at = 0; at < PACKET; at += 64) sha256_block(digest, packet + at);
    sha256_block(digest, padding);
}

static inline void sip_rounds(uint64_t v[4], int rounds) {
    while (rounds--) {
        v[0] += v[1], v[1] = rotl64(v[1], 13) ^ v[0], v[0] = rotl64(v[0], 32);
        v[2] += v[3], v[3] = rotl64(v[3], 16) ^ v[2];
        v[0] += v[3], v[3] = rotl64(v[3], 21) ^ v[0];
        v[2] += v[1], v[1] = rotl64(v[1], 17) ^ v[2], v[2] = rotl64(v[2], 32);
    }
}

static uint64_t siphash(const uint8_t packet[PACKET], uint64_t key) {
    uint64_t v[4] = {key ^ 0x736f6d6570736575u, ~key ^ 0x646f72616e646f6du,
                     key ^ 0x6c7967656e657261u, ~key ^ 0x7465646279746573u};
    for (int at = 0; at <= PACKET; at += 8) {
        uint64_t word = (uint64_t)(PACKET % 256) << 56;
        if (at < PACKET) memcpy(&word, packet + at, 8);
        v[3] ^= word;
        sip_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static uint32_t crc_table[256];

static void crc32_prepare(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
        crc_table[byte] = crc;
    }
}

static uint32_t crc32(const uint8_t packet[PACKET]) {
    uint32_t crc = ~0u;
    for (int i = 0; i < PACKET; i++) crc = crc >> 8 ^ crc_table[(crc ^ packet[i]) & 0xff];
    return ~crc;
}

static void run(uint32_t work) {
    sha256_prepare();
    crc32_prepare();
    uint32_t cipher[16], digest[8];
    memcpy(cipher, "expand 32-byte k", 16);
    for (int i = 4; i < 16; i++) cipher[i] = (uint32_t)random_bits();
    uint8_t packet[PACKET] = {0};
    while (work--) {
        for (int at = 0; at < PACKET; at += 64) chacha20_xor(cipher, packet + at);
        sha256(packet, digest);
        checksum_add_bytes(digest, sizeof digest);
        checksum_add(siphash(packet, checksum));
        checksum_add(crc32(packet));
    }
}
