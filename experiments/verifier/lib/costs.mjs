// What a challenger costs and saves in each block: from its phases, or from a fitted line.

import { INCUMBENT } from "./schema.mjs";
import { clamp, medianRank, ranked } from "./statistics.mjs";

/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {{cost: number, saving: number}} Trade */
/** @typedef {{work: number, trades: Trade[]}} Trades one trade a block, each for `work` units */

/**
 * A challenger's trades in each cell, or null for a cell that has no model.
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {Map<string, DecodeRow[]>} decodeRows
 * @param {number} arm
 * @returns {(Trades | null)[]}
 */
export function tradesByCell({ plan, cells }, blocks, decodeRows, arm) {
  if (plan.metric !== "time") return cells.map(() => null);
  if (plan.phases) {
    const decodes = new Map([...decodeRows].map(([workload, rows]) => [workload, decodeCosts(rows, blocks.length, arm)]));
    return cells.map(({ units, workload }, cell) =>
      units === null ? null : { work: units, trades: fromPhases(blocks, decodes.get(workload), arm, cell) },
    );
  }
  const works = cells.flatMap(({ units }) => units ?? []);
  const fits = works.length === cells.length && new Set(works).size > 1;
  return cells.map((_, cell) => (fits && cell === cells.length - 1 ? fromLine(blocks, works, arm) : null));
}

/**
 * What a workload's rows of decode.csv give as the challenger's extra decode time in each block.
 * @param {DecodeRow[]} rows empty if decoding was not measured apart
 * @param {number} blockCount
 * @param {number} arm
 */
function decodeCosts(rows, blockCount, arm) {
  if (rows.length === 0) return undefined;
  /** @type {number[][]} */
  const extras = Array.from({ length: blockCount }, () => []);
  for (const { pair, extra } of rows) extras[pair % blockCount].push(extra[arm]);
  return extras.map(middle);
}

/**
 * Fields have at most 15 digits, so these sums are exact and need no clamping.
 * @param {Block[]} blocks
 * @param {number[] | undefined} decodes one cost a block, if decoding was measured apart
 * @param {number} arm
 * @param {number} cell
 * @returns {Trade[]}
 */
function fromPhases(blocks, decodes, arm, cell) {
  return blocks.map((block, b) => {
    /** @param {"decode" | "instantiate" | "execute" | "deferred"} phase */
    const delta = (phase) => block[cell][arm][phase] - block[cell][INCUMBENT][phase];
    const decode = decodes ? decodes[b] : delta("decode");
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
