// The results of rule standings-1.

import { medianOf, ratioInterval } from "./blocks.mjs";
import { SUBJECT, peersOf } from "./schema.mjs";
import { greatest, groups, range } from "./statistics.mjs";

/** @import { Measure } from "./blocks.mjs" */
/** @import { Block, Replay } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {ReturnType<typeof standingsResults>} StandingsResults */

export const STANDINGS_FAULT = { verdict: "invalid", blocks: 0, cells: [], standings: [], worst: [] };

const MOST_BLOCKS = 48;
const CLASSES = ["short", "medium", "between", "long"];

/** @param {number} ns */
const classOf = (ns) => (ns < 10e6 ? "short" : ns <= 100e6 ? "medium" : ns <= 300e6 ? "between" : "long");

/** @type {(record: Experiment, arm: number, cell: number) => boolean} */
const ran = (record, arm, cell) => !record.cells[cell].absent.has(arm);

/**
 * @param {Experiment} record
 * @param {Replay} replay
 */
export function standingsResults(record, replay) {
  const indexes = range(record.cells.length);
  /** @type {Block[]} */
  const blocks = [];
  do blocks.push(replay.block("main", blocks.length, range(record.arms.length), indexes));
  while (!replay.finished && blocks.length < MOST_BLOCKS);

  const cells = indexes.map((cell) => describeCell(record, blocks, cell));
  const standings = [];
  const worst = [];
  for (const members of groups(indexes, (cell) => record.cells[cell].group)) {
    const { group } = record.cells[members[0]];
    worst.push(greatest(members, (cell) => cells[cell].time.estimate));
    for (const length of CLASSES) {
      for (const peer of peersOf(record)) {
        const shared = members.filter((cell) => cells[cell].class === length && ran(record, peer, cell));
        if (shared.length === 0) continue;
        standings.push({
          group,
          class: length,
          peer: record.arms[peer].name,
          cells: shared.length,
          speed: ratioInterval(blocks, "total", peer, SUBJECT, shared),
          memory: ratioInterval(blocks, "peak", SUBJECT, peer, shared),
        });
      }
    }
  }
  return { verdict: "measured", blocks: blocks.length, cells, standings, worst };
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} cell
 */
function describeCell(record, blocks, cell) {
  /** @param {Measure} measure */
  const medians = (measure) => record.arms.map((_, arm) => (ran(record, arm, cell) ? medianOf(blocks, measure, arm, cell) : null));
  const totals = medians("total");
  /** @param {number} arm */
  const totalOf = (arm) => totals[arm] ?? Infinity;
  const best = greatest(peersOf(record), (peer) => -totalOf(peer));
  return {
    total_ns: totals,
    peak_kib: medians("peak"),
    best: record.arms[best].name,
    class: classOf(totalOf(best)),
    time: ratioInterval(blocks, "total", SUBJECT, best, [cell]),
  };
}
