// Judges one arm against another under verdict-1.

import { medianOf, ratioInterval } from "./blocks.mjs";
import { canonical } from "./json.mjs";
import { M, MAX, ranked, ratio } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Interval } from "./statistics.mjs" */
/** @typedef {ReturnType<typeof judge>} Judgement */
/** @typedef {"held" | "broken" | "open"} State */

/**
 * The widened interval of the ratios of arm `a`'s totals to arm `b`'s.
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} a
 * @param {number} b
 * @param {number[]} cells
 * @returns {Interval}
 */
export function timeInterval({ plan }, blocks, a, b, cells) {
  const { estimate, low, high } = ratioInterval(blocks, "total", a, b, cells);
  return { estimate, low: Math.max(0, low - plan.widen_ppm), high: Math.min(MAX, high + plan.widen_ppm) };
}

/**
 * @param {Block[]} blocks
 * @param {number} a
 * @param {number} b
 * @param {number[]} cells
 */
function tailRatio(blocks, a, b, cells) {
  const scales = cells.map((cell) => medianOf(blocks, "total", b, cell));
  /** @param {number} arm */
  const tail = (arm) => {
    const scaled = cells.flatMap((cell, i) => blocks.map((block) => ratio(block[cell][arm].total, scales[i])));
    return ranked(scaled)(Math.trunc((99 * scaled.length + 99) / 100));
  };
  return ratio(tail(a), tail(b));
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
  const eachCell = cells.map((cell) => [cell]);
  const time = timeOf(cells);
  const p99 = tailRatio(blocks, a, b, cells);
  const p99Held = plan.p99_loss_ppm === null || p99 <= M + plan.p99_loss_ppm;

  /** @type {[string, State][]} */
  const tests = [
    ["board", board && canonical(board.arms[a]) !== canonical(board.arms[b]) ? "broken" : "held"],
    ["margin", atMost([time], M - plan.margin_ppm - 1)],
    ["cell-loss", atMost(eachCell.map(timeOf), M + plan.worst_loss_ppm)],
    ["memory", plan.memory_loss_ppm === null ? "held" : atMost(eachCell.map(memoryOf), M + plan.memory_loss_ppm)],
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
    memory: memoryOf(cells),
    p99,
  };
}
