// A shop's database in SQLite: inserts, an index, updates, joins, grouping and window functions.
// The work is the number of orders.

#include "guest.h"
#include "sqlite3.h"

enum { ORDERS_PER_DAY = 1000, CUSTOMERS = 40 };

static sqlite3 *db;

static void check(int status) {
    if (status != SQLITE_OK && status != SQLITE_DONE) fail(sqlite3_errmsg(db));
}

static int add_row(void *unused, int columns, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < columns; i++)
        if (values[i]) checksum_add_bytes(values[i], strlen(values[i]));
    return 0;
}

static void execute(const char *sql) { check(sqlite3_exec(db, sql, add_row, NULL, NULL)); }

static void trade(uint32_t orders) {
    static const char *items[] = {"copper lantern", "stone bench", "garden twine", "brass compass"};
    sqlite3_stmt *insert;
    execute("BEGIN");
    check(sqlite3_prepare_v2(db, "INSERT INTO orders(customer, item, cents) VALUES (?, ?, ?)", -1, &insert, NULL));
    while (orders--) {
        sqlite3_bind_int(insert, 1, 1 + random_below(CUSTOMERS));
        sqlite3_bind_text(insert, 2, items[random_below(COUNT(items))], -1, SQLITE_STATIC);
        sqlite3_bind_int(insert, 3, random_below(50000));
        check(sqlite3_step(insert));
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    execute("UPDATE orders SET cents = cents * 9 / 10 WHERE item LIKE '%lantern';"
            "COMMIT;"
            "SELECT name, count(*), sum(cents) FROM customers JOIN orders ON customer = customers.id"
            "  GROUP BY name HAVING sum(cents) > 1000 ORDER BY 3 DESC, 1 LIMIT 10;"
            "SELECT upper(item), id FROM (SELECT item, id,"
            "  rank() OVER (PARTITION BY item ORDER BY cents DESC, id) AS place FROM orders)"
            "  WHERE place <= 3 ORDER BY 1, place;"
            "DELETE FROM orders WHERE cents >= 0");
}

static void run(uint32_t work) {
    check(sqlite3_open(":memory:", &db));
    execute("CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT NOT NULL);"
            "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, cents INTEGER);"
            "CREATE INDEX by_customer ON orders(customer, cents);"
            "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 40)"
            "  INSERT INTO customers SELECT id, printf('customer %02d', id) FROM ids");
    for (uint32_t orders; (orders = next_batch(&work, ORDERS_PER_DAY));) trade(orders);
    check(sqlite3_close(db));
}
