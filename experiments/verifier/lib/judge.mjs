// Judges one arm against another.

import { medianOf, ratioInterval, timeInterval } from "./blocks.mjs";
import { canonical } from "./json.mjs";
import { M, greatest, groups, ranked, ratio } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Interval } from "./statistics.mjs" */
/** @typedef {ReturnType<typeof judge>} Judgement */
/** @typedef {"held" | "broken" | "open"} State */

/**
 * @param {Block[]} blocks
 * @param {number} a
 * @param {number} b
 * @param {number[]} cells
 */
function p99Ratio(blocks, a, b, cells) {
  const scales = cells.map((cell) => medianOf(blocks, "total", b, cell));
  /** @param {number} arm */
  const p99 = (arm) => {
    const scaled = cells.flatMap((cell, i) => blocks.map((block) => ratio(block[cell][arm].total, scales[i])));
    return ranked(scaled)(Math.trunc((99 * scaled.length + 99) / 100));
  };
  return ratio(p99(a), p99(b));
}

/**
 * Tests that no interval passes a limit.
 * @param {Interval[]} intervals
 * @param {number} limit
 * @returns {State}
 */
function atMost(intervals, limit) {
  if (intervals.some(({ low }) => low > limit)) return "broken";
  return intervals.every(({ high }) => high <= limit) ? "held" : "open";
}

/**
 * The gain that is claimed over some cells, and the intervals that must bear it out.
 * @param {Experiment} record
 * @param {number[]} cells
 * @param {(cells: number[]) => Interval} timeOf
 */
function claimedGain(record, cells, timeOf) {
  /** @param {number} cell */
  const workloadOf = (cell) => record.cells[cell].workload;
  /** @param {number} cell */
  const inNiche = (cell) => record.plan.niche.has(workloadOf(cell));
  /** @param {number[]} some */
  const byWorkload = (some) => groups(some, workloadOf).map((own) => ({ workload: workloadOf(own[0]), time: timeOf(own) }));
  /** @param {number[]} some */
  const timesOf = (some) => byWorkload(some).map(({ time }) => time);

  const niche = cells.filter(inNiche);
  if (niche.length > 0) {
    return { time: timeOf(niche), gains: timesOf(niche), bystanders: timesOf(cells.filter((cell) => !inNiche(cell))), without_best: null };
  }
  const time = timeOf(cells);
  let without_best = null;
  if (record.rule !== "verdict-1" && new Set(cells.map(workloadOf)).size > 1) {
    const { workload } = greatest(byWorkload(cells), (each) => -each.time.estimate);
    without_best = { workload, time: timeOf(cells.filter((cell) => workloadOf(cell) !== workload)) };
  }
  return { time, gains: [time], bystanders: [], without_best };
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} a
 * @param {number} b
 * @param {number[]} cells
 */
export function judge(record, blocks, a, b, cells) {
  const { plan, board, arms } = record;
  /** @param {number[]} some */
  const timeOf = (some) => timeInterval(record, blocks, a, b, some);
  /** @param {number[]} some */
  const memoryOf = (some) => ratioInterval(blocks, "peak", a, b, some);
  /** @param {number[]} some */
  const tailOf = (some) => ratioInterval(blocks, "tail", a, b, some);
  /** @type {(intervalOf: (cells: number[]) => Interval, loss: number | null) => State} */
  const eachCell = (intervalOf, loss) => (loss === null ? "held" : atMost(cells.map((cell) => intervalOf([cell])), M + loss));

  const { time, gains, bystanders, without_best } = claimedGain(record, cells, timeOf);
  const worthHaving = M - plan.margin_ppm - 1;
  const p99 = p99Ratio(blocks, a, b, cells);
  const p99Held = plan.p99_loss_ppm === null || p99 <= M + plan.p99_loss_ppm;

  /** @type {[string, State][]} */
  const tests = [
    ["board", board && canonical(board.arms[a]) !== canonical(board.arms[b]) ? "broken" : "held"],
    ["margin", atMost(gains, worthHaving)],
    ["best-workload", atMost(without_best ? [without_best.time] : [], worthHaving)],
    ["niche-loss", atMost(bystanders, M + plan.margin_ppm)],
    ["cell-loss", eachCell(timeOf, plan.worst_loss_ppm)],
    ["memory", eachCell(memoryOf, plan.memory_loss_ppm)],
    ["tail", eachCell(tailOf, plan.tail_loss_ppm)],
    ["p99", p99Held ? "held" : blocks.length === plan.last_look ? "broken" : "open"],
  ];
  const broken = tests.find(([, state]) => state === "broken");
  const open = tests.find(([, state]) => state === "open");
  return {
    arm: arms[a].name,
    against: arms[b].name,
    verdict: broken ? "decline" : open ? "inconclusive" : "accept",
    reason: (broken ?? open)?.[0] ?? null,
    time,
    without_best,
    memory: memoryOf(cells),
    tail: plan.tail_loss_ppm === null ? null : tailOf(cells),
    p99,
  };
}
