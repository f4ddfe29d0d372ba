// Figures over a stage's blocks that every rule uses.

import { INCUMBENT } from "./schema.mjs";
import { MAX, interval, meanRatio, median } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Interval } from "./statistics.mjs" */
/** @typedef {"total" | "execution" | "process" | "peak" | "tail" | "decode" | "instantiate" | "execute" | "wall" | "user" | "system"} Measure */

/**
 * Each block's ratio of some arms to as many others, over some cells.
 * @param {Block[]} blocks
 * @param {Measure} measure
 * @param {number[]} as
 * @param {number[]} bs
 * @param {number[]} cells
 */
export function ratios(blocks, measure, as, bs, cells) {
  /** @type {(block: Block, arms: number[]) => number[]} */
  const values = (block, arms) => arms.flatMap((arm) => cells.map((cell) => block[cell][arm][measure]));
  return blocks.map((block) => meanRatio(values(block, as), values(block, bs)));
}

/**
 * The interval of the blocks' ratios of arm `a` to arm `b` over some cells.
 * @type {(blocks: Block[], measure: Measure, a: number, b: number, cells: number[]) => Interval}
 */
export const ratioInterval = (blocks, measure, a, b, cells) => interval(ratios(blocks, measure, [a], [b], cells));

/** @type {(record: Experiment, time: Interval) => Interval} */
export const widened = ({ plan }, { estimate, low, high }) => ({
  estimate,
  low: Math.max(0, low - plan.widen_ppm),
  high: Math.min(MAX, high + plan.widen_ppm),
});

/**
 * The widened interval of the ratios of arm `a`'s totals to arm `b`'s.
 * @type {(record: Experiment, blocks: Block[], a: number, b: number, cells: number[]) => Interval}
 */
export const timeInterval = (record, blocks, a, b, cells) => widened(record, ratioInterval(blocks, "total", a, b, cells));

/**
 * @param {Block[]} blocks
 * @param {Measure} measure
 * @param {number} arm
 * @param {number} cell
 */
export const medianOf = (blocks, measure, arm, cell) => median(blocks.map((block) => block[cell][arm][measure]));

/**
 * The median totals of the incumbent and of a challenger in one cell.
 * @param {Block[]} blocks
 * @param {number} arm
 * @param {number} cell
 */
export const medianTotals = (blocks, arm, cell) => ({
  incumbent_ns: medianOf(blocks, "total", INCUMBENT, cell),
  challenger_ns: medianOf(blocks, "total", arm, cell),
});
