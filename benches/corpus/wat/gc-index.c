// The native twin of gc-index.wat. It keeps one byte of each value, in a plain array.

#include "../c/guest.h"

static void run(uint32_t work) {
    uint32_t keys = work / 4 + 1;
    uint8_t *values = calloc(keys, 1);
    for (; work; work--) {
        uint8_t *value = &values[random_below(keys)];
        checksum_add(*value);
        if (random_below(4) == 0) *value = (uint8_t)work;
    }
}
