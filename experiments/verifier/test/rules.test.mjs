// The boundaries that no fixture stands on, with values worked out from the contract.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { breakEven } from "../lib/break-even.mjs";
import { tradesByCell } from "../lib/costs.mjs";
import { parseSamples } from "../lib/csv.mjs";
import { effects } from "../lib/effects.mjs";
import { canonical } from "../lib/json.mjs";
import { judge } from "../lib/judge.mjs";
import { cellModel, challengerModel } from "../lib/model.mjs";
import { change, count, ms, text } from "../lib/notation.mjs";
import { Replay } from "../lib/order.mjs";
import { standingsResults } from "../lib/rule-standings.mjs";
import { confirmationIsOwed, featuredBreakEven, verdictResults } from "../lib/rule-verdict.mjs";
import { curve } from "../lib/search.mjs";
import { replayStage } from "../lib/stage.mjs";
import { M, MAX, interval, meanRatio, range } from "../lib/statistics.mjs";

test("the canonical form sorts keys as bytes and escapes only what it must", () => {
  assert.equal(canonical({ b: [null], 9: "\x1f\n\x7fé/", 10: -1 }), '{"10":-1,"9":"\\u001f\\n\x7fé/","b":[null]}');
});

test("an interval's ranks depend on the count", () => {
  const ranks = (n) => Object.values(interval(range(n).map((i) => n - i)));
  assert.deepEqual([11, 12, 23, 24, 47, 48].map(ranks), [[6, 1, 11], [6, 2, 11], [12, 2, 22], [12, 6, 19], [24, 6, 42], [24, 16, 33]]);
  assert.deepEqual([95, 96, 191, 192, 383, 384].map((n) => ranks(n)[1]), [16, 35, 35, 77, 77, 165]);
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

const even = (...pairs) => cellModel({ work: 100, trades: pairs.map(([cost, saving]) => ({ cost, saving })) });

test("a cell's model takes the first shape that applies", () => {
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
  const costs = tradesByCell({ plan: { metric: "time", phases: true }, cells }, blocks, new Map([["w", rows]]), 2).map(({ trades }) => trades[1].cost);
  // Block 1 has the pairs 1, 13, 25 and 37.
  assert.deepEqual(costs, [19, 19, 19, 19, 19]);
  assert.equal(reads, rows.length);
});

test("a challenger's model breaks ties in order and sorts infinity last", () => {
  const [never, always, open] = [even([0, -1]), even([0, 1]), even([1, 0])];
  assert.equal(challengerModel([null]), null);
  assert.equal(challengerModel([never, always, open, open]).shape, "always");
  assert.equal(challengerModel([never, open, open]).shape, "undetermined");
  const { cell, least, most, of } = challengerModel([null, even([MAX, 1]), even([2, 1]), even([1, 1])]);
  assert.deepEqual({ cell, least, most, of }, { cell: 2, least: 100, most: null, of: 3 });
});

const PLAN = {
  metric: "cpu",
  niche: new Set(),
  factors: [],
  first_look: 12,
  last_look: 24,
  margin_ppm: 30_000,
  worst_loss_ppm: 0,
  memory_loss_ppm: null,
  tail_loss_ppm: null,
  p99_loss_ppm: null,
  slower_ppm: [],
  widen_ppm: 0,
};

/** Three arms, and a cell for each letter of `workloads`. */
const record = (plan, workloads = "w") => ({
  rule: "verdict-2",
  arms: ["a", "b", "c"].map((name) => ({ name })),
  cells: [...workloads].map((workload) => ({ workload, group: "g", absent: new Set() })),
  searches: [],
  board: null,
  plan: { ...PLAN, ...plan },
});
const block = (totals, peak = M, tail = M) => [totals.map((total, arm) => ({ total, peak: arm === 2 ? peak : M, tail: arm === 2 ? tail : M }))];

test("a judgement turns on the exact limits", () => {
  const judged = (plan, make) => {
    const { verdict, reason } = judge(record(plan), range(12).map(make), 2, 0, [0]);
    return `${verdict} ${reason}`;
  };
  const steady = (total, peak, tail) => () => block([M, M, total], peak, tail);
  const oneSlow = (b) => block([M, M, b === 0 ? M + 1 : 1]);
  assert.equal(judged({}, steady(969_999)), "accept null");
  assert.equal(judged({}, steady(970_000)), "decline margin");
  assert.equal(judged({ widen_ppm: 1 }, steady(969_999)), "inconclusive margin");
  assert.equal(judged({ memory_loss_ppm: 5 }, steady(1, M + 5)), "accept null");
  assert.equal(judged({ memory_loss_ppm: 5 }, steady(1, M + 6)), "decline memory");
  assert.equal(judged({ tail_loss_ppm: 5, widen_ppm: 1 }, steady(1, M, M + 5)), "accept null");
  assert.equal(judged({ tail_loss_ppm: 5 }, steady(1, M, M + 6)), "decline tail");
  assert.equal(judged({ p99_loss_ppm: 1 }, oneSlow), "accept null");
  assert.equal(judged({ p99_loss_ppm: 0 }, oneSlow), "inconclusive p99");
  assert.equal(judged({ p99_loss_ppm: 0, last_look: 12 }, oneSlow), "decline p99");
});

test("one cell's loss declines an arm that gains over all", () => {
  const blocks = range(12).map(() => [...block([M, M, 1]), ...block([M, M, M + 1])]);
  assert.equal(judge(record({}, "ww"), blocks, 2, 0, [0, 1]).reason, "cell-loss");
});

/** Judges a challenger that takes these totals, one a cell, against an incumbent that takes M. */
const judgeTotals = (terms, totals) => judge(terms, range(12).map(() => totals.flatMap((total) => block([M, M, total]))), 2, 0, [...totals.keys()]);

test("a gain must survive leaving out its best workload, except under verdict-1", () => {
  const terms = record({}, "xyx");
  const { reason, without_best } = judgeTotals(terms, [1, 970_000, 1]);
  assert.deepEqual([reason, without_best.workload, without_best.time.estimate], ["best-workload", "x", 970_000]);
  assert.equal(judgeTotals(terms, [1, 969_999, 1]).verdict, "accept");
  assert.equal(judgeTotals(terms, [5, 5, 5]).without_best.workload, "x");
  assert.equal(judgeTotals({ ...terms, rule: "verdict-1" }, [1, 970_000, 1]).verdict, "accept");
});

test("each workload of a niche must gain, and the rest must not lose", () => {
  const terms = record({ niche: new Set("xy"), worst_loss_ppm: M }, "xyz");
  const { verdict, time, without_best } = judgeTotals(terms, [250_000, 640_000, 1_030_000]);
  assert.deepEqual([verdict, time.estimate, without_best], ["accept", 400_000, null]);
  assert.equal(judgeTotals(terms, [1, 970_000, M]).reason, "margin");
  assert.equal(judgeTotals(terms, [1, 1, 1_030_001]).reason, "niche-loss");
});

/** How a stage ends whose block b has the twin's and the challenger's totals `make(b)`. */
function ending(terms, make) {
  const { verdict, blocks } = replayStage(terms, { block: (_, b) => block([M, ...make(b)]) }, "main", [2]).result;
  return `${verdict} ${blocks}`;
}

test("a drifting twin stops an open stage at once", () => {
  const stop = (twin) => ending(record({}), (b) => [twin, b % 2 ? M : 1]);
  assert.deepEqual([969_999, 970_000, 1_030_000, 1_030_001].map(stop), ["invalid 12", "inconclusive 24", "inconclusive 24", "invalid 12"]);
});

test("an unsteady stage goes on, and is invalid if it stays so", () => {
  const swinging = (blocks, twin) => (b) => [b < blocks ? twin : M, 1];
  assert.equal(ending(record({}), swinging(4, 799_999)), "accept 12");
  assert.equal(ending(record({}), swinging(8, 799_999)), "accept 24");
  assert.equal(ending(record({}), swinging(9, 1_250_001)), "invalid 24");
  assert.equal(ending(record({}), swinging(9, 1_250_000)), "accept 12");
  assert.equal(ending(record({}), swinging(9, 800_000)), "accept 12");
  assert.equal(ending({ ...record({}), rule: "verdict-1" }, swinging(9, 1)), "accept 12");
});

test("a stage starts at its first look, and goes on while a loss is open", () => {
  const stop = (plan) => ending(record(plan), (b) => [M, M + (b % 2 ? 10 : 20)]);
  assert.equal(stop({ first_look: 24 }), "decline 24");
  assert.deepEqual([9, 10, 19, 20].map((loss) => stop({ slower_ppm: [loss] })), ["decline 12", "decline 24", "decline 24", "decline 12"]);
});

test("a confirmation is owed for any other verdict since the last accept of verdict-2", () => {
  const owed = (...tries) => confirmationIsOwed(tries.map((each) => each.split(" ")).map(([verdict, n]) => ({ verdict, rule: `verdict-${n}` })));
  assert.deepEqual([owed(), owed("accept 1"), owed("decline 1", "accept 2")], [false, false, false]);
  assert.deepEqual([owed("decline 1", "accept 1"), owed("accept 2", "invalid 2")], [true, true]);
});

test("every held-out cell decides, whatever the plan's niche and deciding cells", () => {
  const terms = {
    ...record({ decide_on: "last", niche: new Set("w") }),
    tries: [{ verdict: "decline" }],
    held_out: record({}, "xw").cells,
  };
  const replay = { block: (stage) => (stage === "main" ? [1] : [M, 1]).flatMap((total) => block([M, M, total])) };
  const { verdict, winner, main, holdout } = verdictResults(terms, replay, new Map());
  assert.deepEqual([main.winner, verdict, winner, holdout.judgements[0].reason], ["c", "decline", null, "best-workload"]);
});

test("the featured challenger is the last deciding stage's winner, or its fastest", () => {
  const stage = (winner, ...estimates) => ({ winner, judgements: estimates.map((estimate, i) => ({ arm: "xyz"[i], time: { estimate } })) });
  const featured = (main, confirm) => featuredBreakEven({ main, confirm, challengers: [..."xyz"].map((arm) => ({ arm, break_even: arm })) });
  assert.deepEqual([featured(stage("z", 1, 2, 3), null), featured(stage(null, 3, 2, 2), null), featured(stage("z"), stage(null, 9))], ["z", "y", "x"]);
});

/** A point is its units and its estimate less M; one within 10 of M is unclear. */
const curveOf = (...points) =>
  curve(points.map(([units, d, control = false]) => ({ units, control, time: { estimate: M + d }, faster: d < -10 ? "challenger" : d > 10 ? "incumbent" : "unclear" })));

test("a search takes the first shape that applies", () => {
  for (const [shape, ...points] of [
    ["undetermined", [1, 0], [2, 0]],
    ["undetermined", [1, -50], [2, 0]],
    ["always", [2, -50], [1, 0]],
    ["always", [1, -50], [2, -50], [3, 0], [4, 50, true]],
    ["never", [1, 50], [2, 50]],
    ["after", [1, 50], [2, -50], [3, 0]],
    ["until", [1, 50], [2, -50], [3, 50]],
  ]) {
    assert.equal(curveOf(...points).shape, shape, points.join(" "));
  }
});

test("a crossing spans its unclear points, and its estimate is the median pass", () => {
  assert.deepEqual(curveOf([400, -50], [0, 50], [100, -5], [200, 10], [300, 0]).crossings, [{ estimate: 133, low: 0, high: 400 }]);
  assert.deepEqual(curveOf([0, -20], [MAX, 40]).crossings, [{ estimate: 3_002_399_751_580_330, low: 0, high: MAX }]);
});

test("a measured break-even is the median of the largest group of searches", () => {
  const chosen = (...searches) => {
    const results = searches.map(([shape, , ...estimates]) => ({ shape, crossings: estimates.map((estimate) => ({ estimate })) }));
    const { search, estimate, agree, of } = breakEven({ searches: searches.map(([, unit]) => ({ arm: 2, unit })) }, results, 2, null);
    return [search, estimate, agree, of];
  };
  const open = ["undetermined", "u"];
  assert.deepEqual(chosen(open, open, ["never", "u"], ["always", "u"]), [2, null, 1, 4]);
  assert.deepEqual(chosen(["never", "u"], open, open), [1, null, 2, 3]);
  assert.deepEqual(chosen(["after", "v", 5], ["after", "u", 9], ["after", "u", 1, 8], ["after", "u", 7]), [2, 8, 3, 4]);
  assert.equal(breakEven({ searches: [{ arm: 3 }] }, [{ crossings: [] }], 2, null), null);
});

test("three factors have seven effects, of which only the planted ones show", () => {
  // x halves the time, and y with z quarters it. Arm 1 is the twin, and arm 1 + m is mask m.
  const totals = [0, 0, 1, 2, 3, 4, 5, 6, 7].map((mask) => 800 / (mask & 1 ? 2 : 1) / (mask >= 6 ? 4 : 1));
  const found = effects(record({ factors: [..."xyz"] }), [block(totals)]).map(({ factors, time }) => [factors.join(""), time.estimate]);
  assert.deepEqual(found, [["x", M / 2], ["y", M / 2], ["xy", M], ["z", M / 2], ["xz", M], ["yz", M / 2], ["xyz", M]]);
});

test("a total follows the metric, from 1 to MAX", () => {
  const header = "stage,block,arm,cell,decode_ns,instantiate_ns,execute_ns,deferred_ns,wall_ns,cpu_us,peak_kib,user_us,instructions,tail_ns,status";
  const csv = Buffer.from(`${header}\nmain,0,0,0,1,2,4,1,9,3,1,1,5,0,0\nmain,0,0,0,0,0,0,0,0,999999999999999,0,0,0,0,0\n`);
  const totals = ([metric, phases]) => parseSamples(csv, { format: 2, plan: { metric, phases } }).map(({ total }) => total);
  assert.deepEqual([["time", true], ["time", false], ["cpu"], ["instructions"]].map(totals), [[7, 1], [9, 1], [3000, MAX], [5, 1]]);
});

test("a block has the order that the contract shows", () => {
  const rows = [[1, 1], [0, 1], [2, 1], [2, 0], [0, 0], [1, 0]].map(([arm, cell]) => ({ stage: "main", block: 4, arm, cell }));
  const replay = new Replay({ ...record({}, "ww"), seed: 7 }, rows);
  assert.equal(replay.block("main", 4, [0, 1, 2], [0, 1])[1][2], rows[2]);
});

test("a cell's class follows the earliest of its best peers", () => {
  const classed = (ns) => {
    const [cell] = standingsResults(record({}), { finished: true, block: () => block([1, ns, ns]) }).cells;
    return `${cell.best} ${cell.class}`;
  };
  const totals = [1e7 - 1, 1e7, 1e8, 1e8 + 1, 3e8, 3e8 + 1];
  assert.deepEqual(totals.map(classed), ["b short", "b medium", "b medium", "b between", "b between", "b long"]);
});
