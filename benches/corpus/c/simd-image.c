// An image pipeline on integer vectors: blend, blur, find edges, threshold.
// The work is the number of rows, each 512 grey pixels wide.

#include "guest.h"

typedef uint8_t u8x16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t u16x8 __attribute__((vector_size(16)));

enum { WIDTH = 512, MARGIN = 16, STRIDE = WIDTH + 2 * MARGIN };

#define AT(row, x) (*(u8x16 *)((row) + MARGIN + (x)))

typedef struct { u16x8 low, high; } Wide;

static inline Wide widen(u8x16 v) {
    const u8x16 zero = {0};
    return (Wide){
        (u16x8)__builtin_shufflevector(v, zero, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        (u16x8)__builtin_shufflevector(v, zero, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31),
    };
}

// The high byte of each lane.
static inline u8x16 narrow(Wide w) {
    return __builtin_shufflevector((u8x16)w.low, (u8x16)w.high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

static inline Wide add_weighted(Wide sum, u8x16 pixels, uint16_t weight) {
    Wide w = widen(pixels);
    return (Wide){sum.low + w.low * weight, sum.high + w.high * weight};
}

static inline u8x16 distance(u8x16 a, u8x16 b) {
    u8x16 a_is_more = (u8x16)(a > b);
    return ((a - b) & a_is_more) | ((b - a) & ~a_is_more);
}

static void run(uint32_t work) {
    static uint8_t texture[2 * STRIDE], blended[3][STRIDE], blurred[2][STRIDE];
    for (size_t i = 0; i < sizeof texture; i++) texture[i] = i / 40 % 2 * 150 + random_below(100);
    for (uint32_t y = 0; y < work; y++) {
        uint8_t *top = blended[(y + 1) % 3], *middle = blended[(y + 2) % 3], *bottom = blended[y % 3];
        uint8_t *now = blurred[y % 2], *before = blurred[(y + 1) % 2];
        uint32_t shift = random_below(WIDTH);
        uint16_t alpha = random_below(256);
        for (int x = 0; x < WIDTH; x += 16) {
            Wide sum = add_weighted((Wide){0}, AT(texture, x), alpha);
            AT(bottom, x) = narrow(add_weighted(sum, AT(texture + shift, x), 256 - alpha));
        }
        for (int x = 0; x < WIDTH; x += 16) {
            Wide sum = add_weighted((Wide){0}, AT(middle, x), 96);
            sum = add_weighted(add_weighted(sum, AT(top, x), 40), AT(bottom, x), 40);
            AT(now, x) = narrow(add_weighted(add_weighted(sum, AT(middle, x - 1), 40), AT(middle, x + 1), 40));
        }
        u8x16 edges = {0};
        for (int x = 0; x < WIDTH; x += 16) {
            u8x16 strength = (distance(AT(now, x - 1), AT(now, x + 1)) >> 1) + (distance(AT(now, x), AT(before, x)) >> 1);
            edges += strength & (u8x16)(strength > 12);
        }
        checksum_add_bytes(&edges, sizeof edges);
    }
}
