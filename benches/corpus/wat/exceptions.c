// The native twin of exceptions.wat, with errors as return values.

#include "../c/guest.h"

typedef struct { enum { POSTED, CONFLICT, OVERDRAWN } kind; uint32_t amount, released; } Outcome;

static uint32_t released;

static Outcome transact(int depth) {
    if (!depth) {
        uint32_t amount = random_below(100);
        return (Outcome){amount < 6 ? CONFLICT : amount > 96 ? OVERDRAWN : POSTED, amount, released};
    }
    Outcome outcome = transact(depth - 1);
    if (outcome.kind == POSTED) {
        uint32_t first = outcome.amount;
        outcome = transact(depth - 1);
        if (outcome.kind == POSTED) outcome.amount += first;
    }
    released += outcome.kind == POSTED ? depth - 1 : 100;
    if (depth == 2 && outcome.kind == CONFLICT) outcome.kind = POSTED;
    return outcome;
}

static void run(uint32_t work) {
    while (work--) {
        Outcome outcome = transact(3);
        if (outcome.kind == OVERDRAWN) checksum_add(outcome.released);
        checksum_add(outcome.amount);
    }
    checksum_add(released);
}
