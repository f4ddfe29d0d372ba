// Reversi against itself: bitboards, alpha-beta search and a table of best moves.
// The work is the number of moves.

#include "guest.h"

typedef struct { uint64_t mine, theirs; } Board;

enum { DEPTH = 2, INFINITE = 10000 };

static const uint64_t CORNERS = 0x8100000000000081u, INNER_FILES = 0x7e7e7e7e7e7e7e7eu;
static const int STEPS[4] = {1, 7, 8, 9};

static struct { uint64_t key, move; } best_moves[1 << 10];

static inline uint64_t shift(uint64_t discs, int step) { return step > 0 ? discs << step : discs >> -step; }

// The opponent's discs that lie in an unbroken line from `from`.
static inline uint64_t line(Board board, uint64_t from, int step) {
    uint64_t open = abs(step) == 8 ? board.theirs : board.theirs & INNER_FILES;
    uint64_t discs = shift(from, step) & open;
    for (int i = 0; i < 5; i++) discs |= shift(discs, step) & open;
    return discs;
}

static uint64_t moves(Board board) {
    uint64_t found = 0;
    for (int i = 0; i < 8; i++) {
        int step = i < 4 ? STEPS[i] : -STEPS[i - 4];
        found |= shift(line(board, board.mine, step), step);
    }
    return found & ~(board.mine | board.theirs);
}

// The board as the opponent sees it afterwards. A move of 0 is a pass.
static Board play(Board board, uint64_t move) {
    uint64_t flipped = 0;
    for (int i = 0; i < 8; i++) {
        int step = i < 4 ? STEPS[i] : -STEPS[i - 4];
        uint64_t discs = line(board, move, step);
        if (shift(discs, step) & board.mine) flipped |= discs;
    }
    return (Board){board.theirs ^ flipped, board.mine | flipped | move};
}

static int worth(Board board) {
    return 30 * __builtin_popcountll(board.mine & CORNERS) + 4 * __builtin_popcountll(moves(board)) +
           __builtin_popcountll(board.mine);
}

static int search(Board board, int depth, int alpha, int beta, uint64_t *best) {
    uint64_t left = depth ? moves(board) : 0, reply;
    *best = 0;
    if (!left) return worth(board) - worth((Board){board.theirs, board.mine});
    uint64_t key = board.mine * 0x9e3779b97f4a7c15u ^ board.theirs * 0xbf58476d1ce4e5b9u;
    uint64_t hint = best_moves[key >> 54].key == key ? best_moves[key >> 54].move & left : 0;
    for (; left && alpha < beta; hint = 0) {
        uint64_t move = hint ? hint : 1ull << __builtin_ctzll(left);
        left ^= move;
        int score = -search(play(board, move), depth - 1, -beta, -alpha, &reply);
        if (score > alpha) alpha = score, *best = move;
    }
    best_moves[key >> 54].key = key, best_moves[key >> 54].move = *best;
    return alpha;
}

static void run(uint32_t work) {
    Board board = {0, 0};
    while (work--) {
        if (!moves(board) && !moves(play(board, 0))) board = (Board){0x0000000810000000u, 0x0000001008000000u};
        uint64_t move, legal = moves(board);
        checksum_add((uint32_t)search(board, DEPTH, -INFINITE, INFINITE, &move));
        // A careless move now and then makes each game new.
        if (!random_below(6)) move = legal & -legal;
        board = play(board, move);
    }
}
