// The native twin of gc-forest.wat. It keeps each tree's size, and no tree.

#include "../c/guest.h"

static void run(uint32_t work) {
    uint32_t *kept = calloc((size_t)work + 1, sizeof *kept), count = 0;
    for (; work; work--) {
        uint32_t nodes = (1u << (random_below(6) + 4)) - 1;
        checksum_add(nodes);
        if (random_below(8) == 0) kept[count++] = nodes;
    }
    while (count) checksum_add(kept[--count]);
}
