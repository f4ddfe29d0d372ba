// Replays the searches for a break-even: who is faster at each point, and where that changes.

import { medianTotals, timeInterval } from "./blocks.mjs";
import { INCUMBENT } from "./schema.mjs";
import { untilSettled } from "./stage.mjs";
import { LOOKS, M, median } from "./statistics.mjs";

/** @import { Block, Replay } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Interval } from "./statistics.mjs" */
/** @typedef {{units: number, control: boolean, time: Interval, faster: string}} Measured */
/** @typedef {ReturnType<typeof replaySearches>[number]} SearchResult */

/** @param {Interval} time of the challenger over the incumbent */
export const fasterBy = ({ low, high }) => (high < M ? "challenger" : low > M ? "incumbent" : "unclear");

/** @type {<Point extends {units: number}>(points: Point[]) => Point[]} */
export const ascending = (points) => points.toSorted((a, b) => a.units - b.units);

/**
 * The points that a search's shape rests on, smallest first.
 * @type {<Point extends {units: number, control: boolean}>(points: Point[]) => Point[]}
 */
export const ladder = (points) => ascending(points.filter(({ control }) => !control));

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {Block[]} main the blocks of that stage
 */
export function replaySearches(record, replay, main) {
  let numbered = 0;
  return record.searches.map(({ arm, points }) => {
    /** @type {(blocks: Block[], cell: number) => ReturnType<typeof pointResult>} */
    const resultOf = (blocks, cell) => pointResult(record, blocks, arm, cell);
    const results = points.map(({ cell, last_look }) => {
      const number = numbered++;
      if (cell !== null) return resultOf(main, cell);
      return untilSettled(
        { first_look: LOOKS[0], last_look },
        (block) => replay.block("search", block, [INCUMBENT, arm], [number]),
        (blocks) => {
          const result = resultOf(blocks, number);
          return { result, settled: result.faster !== "unclear" };
        },
      ).result;
    });
    return { ...curve(points.map((point, i) => ({ ...point, ...results[i] }))), points: results };
  });
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} arm
 * @param {number} cell
 */
function pointResult(record, blocks, arm, cell) {
  const time = timeInterval(record, blocks, arm, INCUMBENT, [cell]);
  return { blocks: blocks.length, time, faster: fasterBy(time), ...medianTotals(blocks, arm, cell) };
}

/**
 * A search's shape and crossings.
 * @param {Measured[]} points
 */
export function curve(points) {
  const sorted = ladder(points);
  const shown = [...sorted.keys()].filter((i) => sorted[i].faster !== "unclear");
  const crossings = neighbours(shown)
    .filter(([p, q]) => sorted[p].faster !== sorted[q].faster)
    .map(([p, q]) => ({ estimate: whereEven(sorted.slice(p, q + 1)), low: sorted[p].units, high: sorted[q].units }));

  const last = shown.at(-1);
  if (last === undefined || (shown.length === 1 && last !== sorted.length - 1)) return { shape: "undetermined", crossings };
  const [ifCrossed, otherwise] = sorted[last].faster === "challenger" ? ["after", "always"] : ["until", "never"];
  return { shape: crossings.length > 0 ? ifCrossed : otherwise, crossings };
}

/** @type {<T>(items: T[]) => [T, T][]} */
const neighbours = (items) => items.slice(1).map((item, i) => [items[i], item]);

/**
 * The median of the sizes at which the line from point to point passes a ratio of 1.
 * @param {Measured[]} points whose ends lie on either side of it
 */
function whereEven(points) {
  const passes = neighbours(points).flatMap(([first, second]) => {
    const [a, b] = [first, second].map(({ time }) => BigInt(time.estimate - M));
    return a < 0n === b < 0n ? [] : first.units + Number((BigInt(second.units - first.units) * a) / (a - b));
  });
  return median(passes);
}
