// Holds the rows of the CSV files to the order that the seed and the rule call for.

import { sha256 } from "./json.mjs";
import { workloadsOf } from "./schema.mjs";
import { failed } from "./verdict.mjs";

/** @import { DecodeRow, Sample } from "./csv.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {Sample[][]} Block a block's samples, by cell and then by arm */
/** @typedef {"main" | "confirm" | "holdout" | "search" | "check"} Stage */

/** Hands out the samples a block at a time, as a rule asks for them. */
export class Replay {
  #record;
  #samples;
  #next = 0;
  /** @type {Map<string, string>} a round of blocks shuffles the arms by the same hashes */
  #hashes = new Map();

  /**
   * @param {Experiment} record
   * @param {Sample[]} samples
   */
  constructor(record, samples) {
    this.#record = record;
    this.#samples = samples;
  }

  get finished() {
    return this.#next === this.#samples.length;
  }

  /**
   * Takes the next rows, which must be this block's.
   * @param {Stage} stage
   * @param {number} block
   * @param {number[]} arms
   * @param {number[]} cells
   * @returns {Block}
   */
  block(stage, block, arms, cells) {
    /** @type {Block} */
    const samples = [];
    const round = Math.trunc(block / arms.length);
    const turn = block % arms.length;
    for (const cell of this.#shuffle(cells, `${stage}/${block}`)) {
      const absent = stage === "main" ? this.#record.cells[cell].absent : null;
      const order = this.#shuffle(arms, `${stage}/${round}/${cell}`);
      samples[cell] = [];
      for (const arm of [...order.slice(turn), ...order.slice(0, turn)]) {
        if (!absent?.has(arm)) samples[cell][arm] = this.#take(stage, block, arm, cell);
      }
    }
    return samples;
  }

  /** Fails if there are rows that the rule did not ask for. */
  finish() {
    if (!this.finished) throw failed(`samples.csv goes on at line ${this.#next + 2}, where the rule calls for no more rows`);
  }

  /**
   * @param {number[]} indexes
   * @param {string} label
   */
  #shuffle(indexes, label) {
    const keyed = indexes.map((index) => {
      const text = `${this.#record.seed}/${label}/${index}`;
      let hash = this.#hashes.get(text);
      if (hash === undefined) this.#hashes.set(text, (hash = sha256(text)));
      return { index, hash };
    });
    return keyed.sort((a, b) => (a.hash < b.hash ? -1 : 1)).map(({ index }) => index);
  }

  /**
   * @param {string} stage
   * @param {number} block
   * @param {number} arm
   * @param {number} cell
   */
  #take(stage, block, arm, cell) {
    const row = this.#samples.at(this.#next++);
    if (row?.stage === stage && row.block === block && row.arm === arm && row.cell === cell) return row;
    const found = row ? `starts ${[row.stage, row.block, row.arm, row.cell]}` : "is missing";
    throw failed(`line ${this.#next + 1} of samples.csv ${found}, but the rule calls for ${[stage, block, arm, cell]}`);
  }
}

/**
 * The rows of decode.csv for each workload, by its name.
 * @param {Experiment} record
 * @param {DecodeRow[]} rows
 */
export function decodeRowsByWorkload(record, rows) {
  const pairs = record.decode_pairs;
  const workloads = workloadsOf(record);
  const wanted = workloads.length * pairs;
  if (rows.length !== wanted) throw failed(`decode.csv has ${rows.length} rows, but the rule calls for ${wanted}`);
  const stray = rows.findIndex(({ workload, pair }, i) => workload !== Math.trunc(i / pairs) || pair !== i % pairs);
  if (stray >= 0) throw failed(`line ${stray + 2} of decode.csv is out of order`);
  return new Map(workloads.map((name, i) => [name, rows.slice(i * pairs, (i + 1) * pairs)]));
}
