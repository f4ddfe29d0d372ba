// The results of rules standings-1 and standings-2.

import { medianOf, ratioInterval } from "./blocks.mjs";
import { CLASSES, SUBJECT, hasPhases, peersOf, ran } from "./schema.mjs";
import { greatest, groups, range } from "./statistics.mjs";
import { attainment } from "./targets.mjs";

/** @import { Measure } from "./blocks.mjs" */
/** @import { Block, Replay } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {ReturnType<typeof standingsResults>} StandingsResults */

export const STANDINGS_FAULT = { verdict: "invalid", blocks: 0, cells: [], standings: [], worst: [] };

const MOST_BLOCKS = 48;

/** @param {number} ns */
const classOf = (ns) => (ns < 10e6 ? "short" : ns <= 100e6 ? "medium" : ns <= 300e6 ? "between" : "long");

/**
 * What stands for an arm's total, and for the subject's beside it.
 * @type {(record: Experiment, arm: number) => Measure}
 */
const totalFor = ({ ranking }, arm) => (ranking?.whole_process.has(arm) ? "process" : "total");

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
        /** @param {Measure} measure */
        const speed = (measure) => ratioInterval(blocks, measure, peer, SUBJECT, shared);
        standings.push({
          group,
          class: length,
          peer: record.arms[peer].name,
          cells: shared.length,
          speed: speed(totalFor(record, peer)),
          ...(record.ranking && hasPhases(record, peer) ? { execution: speed("execution") } : {}),
          ...(record.ranking ? { process: speed("process") } : {}),
          memory: ratioInterval(blocks, "peak", SUBJECT, peer, shared),
        });
      }
    }
  }
  const targets = record.ranking?.targets.map((target) => attainment(record, blocks, cells, target));
  return { verdict: "measured", blocks: blocks.length, cells, standings, worst, ...(targets ? { targets } : {}) };
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} cell
 */
function describeCell(record, blocks, cell) {
  /** @param {(arm: number) => Measure} measure */
  const medians = (measure) => record.arms.map((_, arm) => (ran(record, arm, cell) ? medianOf(blocks, measure(arm), arm, cell) : null));
  const totals = medians((arm) => totalFor(record, arm));
  /** @param {number} arm */
  const totalOf = (arm) => totals[arm] ?? Infinity;
  const rivals = peersOf(record).filter((peer) => record.ranking?.rivals.has(peer) && ran(record, peer, cell));
  const best = greatest(rivals.length > 0 ? rivals : peersOf(record), (peer) => -totalOf(peer));
  return {
    total_ns: totals,
    ...(record.ranking ? { wall_ns: medians(() => "process") } : {}),
    peak_kib: medians(() => "peak"),
    best: record.arms[best].name,
    class: classOf(totalOf(best)),
    time: ratioInterval(blocks, totalFor(record, best), SUBJECT, best, [cell]),
  };
}
