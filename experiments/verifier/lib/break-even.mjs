// A challenger's break-even: measured by its searches, or else taken from its model.

import { greatest, groups, medianRank } from "./statistics.mjs";

/** @import { Model } from "./model.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { SearchResult } from "./search.mjs" */

const NO_CROSSING = { estimate: null, low: null, high: null };

/**
 * @param {Experiment} record
 * @param {SearchResult[]} results of all the searches
 * @param {number} arm
 * @param {Model} model
 */
export function breakEven({ plan, searches }, results, arm, model) {
  const own = searches.flatMap((each, search) => {
    const { shape, crossings } = results[search];
    return each.arm === arm ? { shape, unit: each.unit, ...(crossings.at(-1) ?? NO_CROSSING), search } : [];
  });
  if (own.length === 0) {
    if (model === null) return null;
    const { shape, units, cells, of } = model;
    return { measured: false, shape, unit: plan.unit, ...(units ?? NO_CROSSING), search: null, agree: cells, of };
  }

  const determined = own.filter(({ shape }) => shape !== "undetermined");
  const kept = 2 * determined.length < own.length ? own.filter(({ shape }) => shape === "undetermined") : determined;
  const largest = greatest(groups(kept, ({ shape, unit }) => `${shape} ${unit}`), (group) => group.length);
  // Only `after` and `until` have crossings, so the stable sort leaves any other shape in order.
  largest.sort((a, b) => (a.estimate ?? 0) - (b.estimate ?? 0));
  return { measured: true, ...largest[medianRank(largest.length) - 1], agree: largest.length, of: own.length };
}
