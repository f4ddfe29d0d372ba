// Exact ratios and order statistics. Values are safe integers, and products are taken in BigInt.

/** @typedef {{estimate: number, low: number, high: number}} Interval */

export const M = 1_000_000;
export const MAX = Number.MAX_SAFE_INTEGER;
/** The rank of an interval's low end, from each look on. */
const LOW_RANKS = new Map([[12, 2], [24, 6], [48, 16], [96, 35], [192, 77], [384, 165]]);
export const LOOKS = [...LOW_RANKS.keys()];
const BIG_M = BigInt(M);
const BIG_MAX = BigInt(MAX);

/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, i) => i);

/**
 * Gives the value of each rank, counting from 1.
 * @param {number[]} values
 * @returns {(rank: number) => number}
 */
export function ranked(values) {
  const sorted = new Float64Array(values).sort();
  return (rank) => sorted[rank - 1];
}

/** @param {number} n */
export const medianRank = (n) => Math.trunc((n + 1) / 2);

/** @param {number[]} values */
export const median = (values) => ranked(values)(medianRank(values.length));

/**
 * @param {number[]} values
 * @returns {Interval}
 */
export function interval(values) {
  const n = values.length;
  const k = [...LOW_RANKS].findLast(([look]) => n >= look)?.[1] ?? 1;
  const at = ranked(values);
  return { estimate: at(medianRank(n)), low: at(k), high: at(n + 1 - k) };
}

/** @param {bigint} value */
export const clamp = (value) => Math.max(-MAX, Math.min(MAX, Number(value)));

/**
 * @param {number} a
 * @param {number} b above 0
 */
export function ratio(a, b) {
  // Nearly every product is a safe integer, which spares the allocations of BigInt.
  const scaled = M * a;
  return scaled <= MAX ? (scaled - (scaled % b)) / b : clamp((BIG_M * BigInt(a)) / BigInt(b));
}

/**
 * The geometric mean of the ratios of `as` to `bs`, rounded down.
 * @param {number[]} as each above 0
 * @param {number[]} bs as many, each above 0
 */
export function meanRatio(as, bs) {
  if (as.length === 1) return ratio(as[0], bs[0]);
  const k = BigInt(as.length);
  const bound = (BIG_M ** k * product(as)) / product(bs);
  // Floating point only chooses where the exact search starts.
  const logarithm = as.reduce((sum, a, i) => sum + Math.log(a / bs[i]), 0) / as.length;
  let r = BigInt(Math.min(MAX, Math.floor(M * Math.exp(logarithm))));
  while (r ** k > bound) r--;
  while (r < BIG_MAX && (r + 1n) ** k <= bound) r++;
  return Number(r);
}

/** @param {number[]} values */
const product = (values) => values.reduce((all, value) => all * BigInt(value), 1n);

/**
 * The item with the greatest score, the earliest in a tie.
 * @template T
 * @param {T[]} items not empty
 * @param {(item: T) => number} score
 */
export const greatest = (items, score) => items.reduce((best, item) => (score(item) > score(best) ? item : best));

/**
 * The items that share each key, in order of first appearance.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function groups(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const byKey = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) byKey.get(keyOf(item))?.push(item);
  return [...byKey.values()];
}
