// The straight-line model: from costs and savings to a cell's model, and from those to a challenger's.

import { MAX, greatest, interval, medianRank } from "./statistics.mjs";

/** @import { Trades } from "./costs.mjs" */
/** @import { Interval } from "./statistics.mjs" */
/** @typedef {{estimate: number | null, low: number | null, high: number | null}} Units null is infinity */
/** @typedef {{shape: string, cost: Interval, saving: Interval, units: Units | null}} CellModel */
/** @typedef {ReturnType<typeof challengerModel>} Model */

/**
 * The units of work at which a saving has repaid a cost.
 * @param {number} cost
 * @param {number} saving
 * @param {number} work
 */
function meeting(cost, saving, work) {
  if (cost <= 0 && saving >= 0) return 0;
  if (saving <= 0) return Infinity;
  const units = (2n * BigInt(cost) * BigInt(work) + BigInt(saving)) / (2n * BigInt(saving));
  return units > MAX ? Infinity : Number(units);
}

/** @param {number} units */
const written = (units) => (units === Infinity ? null : units);

/**
 * @param {Trades} cell
 * @returns {CellModel}
 */
export function cellModel({ work, trades }) {
  const cost = interval(trades.map((trade) => trade.cost));
  const saving = interval(trades.map((trade) => trade.saving));
  /** @type {(shape: string, units?: Units | null) => CellModel} */
  const shaped = (shape, units = null) => ({ shape, cost, saving, units });

  const saves = saving.low > 0;
  if (!saves && saving.high >= 0) return shaped("undetermined");
  if (saves && cost.high <= 0) return shaped("always");
  if (!saves && cost.low >= 0) return shaped("never");

  const sign = saves ? 1 : -1;
  const { estimate, low, high } = interval(trades.map((trade) => meeting(sign * trade.cost, sign * trade.saving, work)));
  const costIsClear = saves ? cost.low > 0 : cost.high < 0;
  if (!costIsClear && high > work) return shaped("undetermined");
  return shaped(saves ? "after" : "until", { estimate: written(estimate), low: written(low), high: written(high) });
}

/** @param {(CellModel | null)[]} byCell */
export function challengerModel(byCell) {
  const all = byCell.flatMap((each, cell) => (each ? [{ ...each, cell }] : []));
  if (all.length === 0) return null;
  /** @param {string} wanted */
  const ofShape = (wanted) => all.filter((each) => each.shape === wanted);
  const shape =
    2 * ofShape("undetermined").length > all.length
      ? "undetermined"
      : greatest(["after", "until", "always", "never"], (each) => ofShape(each).length);

  // The sort is stable, so ties stay in the order of the cells. A shape without units leaves this empty.
  const sorted = ofShape(shape)
    .flatMap(({ cell, units }) => (units ? [{ cell, units }] : []))
    .sort((a, b) => (a.units.estimate ?? MAX + 1) - (b.units.estimate ?? MAX + 1));
  const middle = sorted.at(medianRank(sorted.length) - 1);
  return {
    shape,
    cells: ofShape(shape).length,
    of: all.length,
    cell: middle?.cell ?? null,
    units: middle?.units ?? null,
    least: sorted.at(0)?.units.estimate ?? null,
    most: sorted.at(-1)?.units.estimate ?? null,
  };
}
