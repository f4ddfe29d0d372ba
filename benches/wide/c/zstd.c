// Compresses a table of readings with Zstandard at levels 3 and 9, and expands it again.
// The work is the number of rows.

#include "guest.h"
#include "zstd.h"

enum { ROWS_PER_FILE = 2000, LONGEST_ROW = 64, CAPACITY = ROWS_PER_FILE * LONGEST_ROW };

static char *put_number(char *out, uint32_t number, int digits) {
    for (int i = digits; i--; number /= 10) out[i] = '0' + number % 10;
    out[digits] = ',';
    return out + digits + 1;
}

static size_t write_rows(char *table, uint32_t rows) {
    static const char *stations[] = {"harbour,", "north ridge,", "old mill,", "airfield,", "orchard,"};
    static const char *skies[] = {"clear\n", "overcast\n", "light rain\n", "fog\n"};
    static uint32_t time = 1700000000;
    char *out = table;
    while (rows--) {
        out = put_number(out, time += random_below(60), 10);
        out = stpcpy(out, stations[random_below(COUNT(stations))]);
        out = put_number(out, 1000 + random_below(30), 4);
        out = put_number(out, random_below(100), 2);
        out = stpcpy(out, skies[random_below(COUNT(skies))]);
    }
    return out - table;
}

static void run(uint32_t work) {
    char *table = malloc(CAPACITY), *packed = malloc(CAPACITY), *unpacked = malloc(CAPACITY);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    ZSTD_DCtx *expander = ZSTD_createDCtx();
    for (uint32_t rows; (rows = next_batch(&work, ROWS_PER_FILE));) {
        size_t length = write_rows(table, rows);
        for (int level = 3; level <= 9; level += 6) {
            size_t size = ZSTD_compressCCtx(compressor, packed, CAPACITY, table, length, level);
            if (ZSTD_isError(size)) fail(ZSTD_getErrorName(size));
            if (ZSTD_decompressDCtx(expander, unpacked, CAPACITY, packed, size) != length ||
                memcmp(table, unpacked, length))
                fail("the table changed");
            checksum_add_bytes(packed, size);
        }
    }
}
