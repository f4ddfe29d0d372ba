// The native twin of gc-query.wat. It works out each group's answer once.

#include "../c/guest.h"

static void run(uint32_t work) {
    uint32_t groups = work / 16 + 1, *values = calloc(groups, sizeof *values);
    for (uint32_t at = 0; at < work; at++) {
        uint32_t price = random_below(100), stock = random_below(10);
        if (price < 70) values[at / 16] += (price + 5) * stock;
    }
    for (; work; work--) checksum_add(values[random_below(groups)]);
}
