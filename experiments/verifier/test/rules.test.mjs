// The boundaries that no fixture stands on, with values worked out from the contract.

import assert from "node:assert/strict";
import { test } from "node:test";
import { breakEven, headline } from "../lib/break-even.mjs";
import { tradesByCell } from "../lib/costs.mjs";
import { canonical } from "../lib/json.mjs";
import { judge } from "../lib/judge.mjs";
import { change, count, ms, text } from "../lib/notation.mjs";
import { standingsResults } from "../lib/rule-standings.mjs";
import { replayStage } from "../lib/stage.mjs";
import { M, MAX, interval, meanRatio, range } from "../lib/statistics.mjs";

test("the canonical form sorts keys as bytes and escapes only what it must", () => {
  assert.equal(canonical({ b: [null], 9: "\x1f\n\x7fé/", 10: -1 }), '{"10":-1,"9":"\\u001f\\n\x7fé/","b":[null]}');
});

test("an interval's ranks depend on the count", () => {
  const ranks = (n) => Object.values(interval(range(n).map((i) => n - i)));
  assert.deepEqual([11, 12, 23, 24, 47, 48].map(ranks), [[6, 1, 11], [6, 2, 11], [12, 2, 22], [12, 6, 19], [24, 6, 42], [24, 16, 33]]);
});

test("a geometric mean is exact, rounded down and capped", () => {
  assert.equal(meanRatio([2], [3]), 666_666);
  assert.equal(meanRatio([1e15 - 1], [1e15]), M - 1);
  assert.equal(meanRatio([1e15], [1]), MAX);
  assert.equal(meanRatio([2, 1], [1, 1]), 1_414_213);
  for (const n of [3, 7, 10, 999_999_937, 8_999_999_999]) assert.equal(meanRatio([n, n, n], [1, 1, 1]), n * M);
  assert.equal(meanRatio([1e15, 1e15 - 1], [1e15, 1e15]), M - 1);
  assert.equal(meanRatio([1e15, 1e15], [1, 1]), MAX);
  assert.equal(meanRatio([1, 1], [1e15, 1e15]), 0);
});

test("figures are written as the contract shows", () => {
  assert.deepEqual([ms(-1500), ms(-1), change(M), change(876_550)], ["-0.002 ms", "-0.000 ms", "+0.00%", "-12.35%"]);
  assert.deepEqual([999, 1_234_567, null].map(count), ["999", "1,234,567", "infinity"]);
  assert.equal(text("a_|\\\n\x7fé😀"), "a\\_\\|\\\\  é😀");
});

const even = (...pairs) => breakEven({ work: 100, trades: pairs.map(([cost, saving]) => ({ cost, saving })) });

test("a break-even takes the first shape that applies", () => {
  for (const [pairs, shape, units] of [
    [[[0, 1]], "always", null],
    [[[0, -1]], "never", null],
    [[[1, 0]], "undetermined", null],
    [[[1, 8]], "after", [13, 13, 13]],
    [[[-1, -8]], "until", [13, 13, 13]],
    [[[MAX, 1]], "after", [null, null, null]],
    [[[-1, 100], [100, 100]], "after", [0, 0, 100]],
    [[[0, 100], [101, 100]], "undetermined", null],
    [[[1, -100], [-100, -100]], "until", [0, 0, 100]],
    [[[0, -100], [-101, -100]], "undetermined", null],
  ]) {
    const found = even(...pairs);
    assert.deepEqual([found.shape, found.units && Object.values(found.units)], [shape, units], String(pairs));
  }
});

test("cells of one workload share one pass over its decode rows", () => {
  let reads = 0;
  const rows = range(48).map((pair) => ({
    pair,
    get extra() {
      reads++;
      return [0, 0, pair];
    },
  }));
  const cells = range(5).map(() => ({ workload: "w", units: 1 }));
  const sample = { decode: 0, instantiate: 0, execute: 0, deferred: 0 };
  const blocks = range(12).map(() => cells.map(() => [sample, sample, sample]));
  const costs = tradesByCell({ plan: { phases: true }, cells }, blocks, new Map([["w", rows]]), 2).map(({ trades }) => trades[1].cost);
  // Block 1 has the pairs 1, 13, 25 and 37.
  assert.deepEqual(costs, [19, 19, 19, 19, 19]);
  assert.equal(reads, rows.length);
});

test("a headline breaks ties in order and sorts infinity last", () => {
  const [never, always, open] = [even([0, -1]), even([0, 1]), even([1, 0])];
  assert.equal(headline([null]), null);
  assert.equal(headline([never, always, open, open]).shape, "always");
  assert.equal(headline([never, open, open]).shape, "undetermined");
  const { cell, least, most, of } = headline([null, even([MAX, 1]), even([2, 1]), even([1, 1])]);
  assert.deepEqual({ cell, least, most, of }, { cell: 2, least: 100, most: null, of: 3 });
});

/** One cell and three arms. */
const record = (plan) => ({
  arms: ["a", "b", "c"].map((name) => ({ name })),
  cells: [{ group: "g", absent: new Set() }],
  board: null,
  plan: { last_look: 24, margin_ppm: 30_000, worst_loss_ppm: 0, memory_loss_ppm: null, p99_loss_ppm: null, widen_ppm: 0, ...plan },
});
const block = (totals, peak = M) => [totals.map((total, arm) => ({ total, peak: arm === 2 ? peak : M }))];

test("a judgement turns on the exact limits", () => {
  const judged = (plan, make) => {
    const { verdict, reason } = judge(record(plan), range(12).map(make), 2, 0, [0]);
    return `${verdict} ${reason}`;
  };
  const steady = (total, peak) => () => block([M, M, total], peak);
  const oneSlow = (b) => block([M, M, b === 0 ? M + 1 : 1]);
  assert.equal(judged({}, steady(969_999)), "accept null");
  assert.equal(judged({}, steady(970_000)), "decline margin");
  assert.equal(judged({ widen_ppm: 1 }, steady(969_999)), "inconclusive margin");
  assert.equal(judged({ memory_loss_ppm: 5 }, steady(1, M + 5)), "accept null");
  assert.equal(judged({ memory_loss_ppm: 5 }, steady(1, M + 6)), "decline memory");
  assert.equal(judged({ p99_loss_ppm: 1 }, oneSlow), "accept null");
  assert.equal(judged({ p99_loss_ppm: 0 }, oneSlow), "inconclusive p99");
  assert.equal(judged({ p99_loss_ppm: 0, last_look: 12 }, oneSlow), "decline p99");
});

test("one cell's loss declines an arm that gains over all", () => {
  const blocks = range(12).map(() => [...block([M, M, 1]), ...block([M, M, M + 1])]);
  assert.equal(judge(record({}), blocks, 2, 0, [0, 1]).reason, "cell-loss");
});

test("a drifting twin stops an open stage at once", () => {
  const stop = (twin) => {
    const replay = { block: (_, b) => block([M, twin, b % 2 ? M : 1]) };
    const { verdict, blocks } = replayStage(record({}), replay, "main", [2]).result;
    return `${verdict} ${blocks}`;
  };
  assert.deepEqual([969_999, 970_000, 1_030_000, 1_030_001].map(stop), ["invalid 12", "inconclusive 24", "inconclusive 24", "invalid 12"]);
});

test("a cell's class follows the earliest of its best peers", () => {
  const classed = (ns) => {
    const [cell] = standingsResults(record({}), { finished: true, block: () => block([1, ns, ns]) }).cells;
    return `${cell.best} ${cell.class}`;
  };
  const totals = [1e7 - 1, 1e7, 1e8, 1e8 + 1, 3e8, 3e8 + 1];
  assert.deepEqual(totals.map(classed), ["b short", "b medium", "b medium", "b between", "b between", "b long"]);
});
