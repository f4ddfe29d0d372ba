// What a challenger costs and saves in each block: from its phases, or from a fitted line.

import { INCUMBENT } from "./schema.mjs";
import { clamp, medianRank, ranked } from "./statistics.mjs";

/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {{cost: number, saving: number}} Trade */
/** @typedef {{work: number, trades: Trade[]}} Trades one trade a block, each for `work` units */

/**
 * A challenger's trades in each cell, or null for a cell that has no break-even.
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {Map<string, DecodeRow[]>} decodeRows
 * @param {number} arm
 * @returns {(Trades | null)[]}
 */
export function tradesByCell({ plan, cells }, blocks, decodeRows, arm) {
  if (plan.phases) {
    return cells.map(({ units, workload }, cell) =>
      units === null ? null : { work: units, trades: fromPhases(blocks, decodeRows.get(workload) ?? [], arm, cell) },
    );
  }
  const works = cells.flatMap(({ units }) => units ?? []);
  const fits = works.length === cells.length && new Set(works).size > 1;
  return cells.map((_, cell) => (fits && cell === cells.length - 1 ? fromLine(blocks, works, arm) : null));
}

/**
 * Fields have at most 15 digits, so these sums are exact and need no clamping.
 * @param {Block[]} blocks
 * @param {DecodeRow[]} decodeRows empty if decoding was not measured apart
 * @param {number} arm
 * @param {number} cell
 * @returns {Trade[]}
 */
function fromPhases(blocks, decodeRows, arm, cell) {
  /** @type {number[][]} */
  const extras = blocks.map(() => []);
  for (const { pair, extra } of decodeRows) extras[pair % blocks.length].push(extra[arm]);
  return blocks.map((block, b) => {
    /** @param {"decode" | "instantiate" | "execute" | "deferred"} phase */
    const delta = (phase) => block[cell][arm][phase] - block[cell][INCUMBENT][phase];
    const decode = decodeRows.length === 0 ? delta("decode") : middle(extras[b]);
    return { cost: decode + delta("instantiate") + delta("deferred"), saving: delta("deferred") - delta("execute") };
  });
}

/**
 * Halfway between the lower and the upper median, rounded toward zero.
 * @param {number[]} values
 */
function middle(values) {
  const at = ranked(values);
  return Math.trunc((at(medianRank(values.length)) + at(medianRank(values.length + 1))) / 2);
}

/**
 * @param {Block[]} blocks
 * @param {number[]} works each cell's units
 * @param {number} arm
 * @returns {Trades}
 */
function fromLine(blocks, works, arm) {
  /** @param {(w: bigint, cell: number) => bigint} term */
  const sum = (term) => works.reduce((all, w, cell) => all + term(BigInt(w), cell), 0n);
  const work = Math.max(...works);
  const m = BigInt(works.length);
  const sumW = sum((w) => w);
  const sumWW = sum((w) => w * w);
  const q = m * sumWW - sumW * sumW;
  const trades = blocks.map((block) => {
    const d = block.map((samples) => BigInt(samples[arm].total - samples[INCUMBENT].total));
    const sumD = sum((_, cell) => d[cell]);
    const sumWD = sum((w, cell) => w * d[cell]);
    return {
      cost: clamp((sumWW * sumD - sumW * sumWD) / q),
      saving: clamp((BigInt(work) * (sumW * sumD - m * sumWD)) / q),
    };
  });
  return { work, trades };
}
