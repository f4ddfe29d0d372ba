// What rule standings-2 measures for a target.

import { medianOf } from "./blocks.mjs";
import { ran } from "./schema.mjs";
import { greatest, interval, meanRatio, range } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @import { Experiment, Target } from "./schema.mjs" */

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {{class: string}[]} placings
 * @param {Target} target
 */
export function attainment(record, blocks, placings, target) {
  const { arm, against, workloads, measure, speed_ppm } = target;
  const matches = range(record.cells.length).flatMap((cell) => {
    const opponents = against.filter((each) => ran(record, each, cell));
    const isOfClass = target.class === null || target.class === placings[cell].class;
    if (!workloads.has(record.cells[cell].workload) || !isOfClass || !ran(record, arm, cell) || opponents.length === 0) return [];
    return [{ cell, best: greatest(opponents, (each) => -medianOf(blocks, measure, each, cell)) }];
  });
  if (matches.length === 0) return null;

  /** @param {typeof matches} some */
  const speedOn = (some) =>
    interval(
      blocks.map((block) =>
        meanRatio(
          some.map(({ cell, best }) => block[cell][best][measure]),
          some.map(({ cell }) => block[cell][arm][measure]),
        ),
      ),
    );
  const counted = target.worst ? [greatest(matches, (match) => -speedOn([match]).estimate)] : matches;
  const speed = speedOn(counted);
  const outcome = speed_ppm === null ? null : speed.low >= speed_ppm ? "met" : speed.high < speed_ppm ? "missed" : "unclear";
  return { cells: counted.map(({ cell }) => cell), speed, outcome };
}
