// The native twin of gc-algebra.wat. It finds each derivative with dual numbers, and no objects.

#include "../c/guest.h"

typedef struct { uint32_t value, slope; } Dual;

static Dual generate(int depth, uint32_t x) {
    if (!depth) return random_below(2) ? (Dual){x, 1} : (Dual){random_below(9), 0};
    Dual a = generate(depth - 1, x), b = generate(depth - 1, x);
    if (random_below(2)) return (Dual){a.value + b.value, a.slope + b.slope};
    return (Dual){a.value * b.value, a.slope * b.value + b.slope * a.value};
}

static void run(uint32_t work) {
    for (; work; work--) checksum_add(generate(4, work).slope);
}
