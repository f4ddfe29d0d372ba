// The main effects and interactions of a factorial design.

import { ratios, widened } from "./blocks.mjs";
import { INCUMBENT, TWIN, decidingCells } from "./schema.mjs";
import { interval, range } from "./statistics.mjs";

/** @import { Block } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */

/** @param {number} mask */
const armOf = (mask) => (mask === 0 ? INCUMBENT : TWIN + mask);

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 */
export function effects(record, blocks) {
  const { factors } = record.plan;
  const masks = range(2 ** factors.length);
  /** @param {number} mask */
  const namesOn = (mask) => factors.filter((_, i) => mask & (1 << i));
  return masks.slice(1).map((effect) => {
    const [even, odd] = [0, 1].map((parity) => masks.filter((mask) => namesOn(effect & ~mask).length % 2 === parity).map(armOf));
    return { factors: namesOn(effect), time: widened(record, interval(ratios(blocks, "total", even, odd, decidingCells(record)))) };
  });
}
