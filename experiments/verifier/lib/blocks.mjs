// Figures over a stage's blocks that both rules use.

import { interval, meanRatio, median } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @typedef {"total" | "peak"} Measure */

/**
 * The interval of the blocks' ratios of arm `a` to arm `b` over some cells.
 * @param {Block[]} blocks
 * @param {Measure} measure
 * @param {number} a
 * @param {number} b
 * @param {number[]} cells
 */
export function ratioInterval(blocks, measure, a, b, cells) {
  /** @type {(block: Block, arm: number) => number[]} */
  const values = (block, arm) => cells.map((cell) => block[cell][arm][measure]);
  return interval(blocks.map((block) => meanRatio(values(block, a), values(block, b))));
}

/**
 * @param {Block[]} blocks
 * @param {Measure} measure
 * @param {number} arm
 * @param {number} cell
 */
export const medianOf = (blocks, measure, arm, cell) => median(blocks.map((block) => block[cell][arm][measure]));
