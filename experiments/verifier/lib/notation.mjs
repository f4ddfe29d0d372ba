// How the report writes names and numbers.

import { M } from "./statistics.mjs";

/** @import { Units } from "./model.mjs" */

/** @param {string} name */
export const text = (name) => name.replace(/[\\`*_[\]<>|&~$#!@]/g, "\\$&").replace(/[^ -~\u0080-\uffff]/g, " ");

/** @param {number | null} n */
export const count = (n) => (n === null ? "infinity" : String(n).replace(/\B(?=(\d{3})+$)/g, ","));

/**
 * @param {number} value
 * @param {number} unit
 * @param {number} decimals
 */
function fixed(value, unit, decimals) {
  const scale = 10n ** BigInt(decimals);
  const q = (2n * BigInt(Math.abs(value)) * scale + BigInt(unit)) / (2n * BigInt(unit));
  return `${value < 0 ? "-" : ""}${q / scale}.${String(q % scale).padStart(decimals, "0")}`;
}

/** @param {number} ns */
export const ms = (ns) => `${fixed(ns, M, 3)} ms`;

/** @param {number} ppm */
export const percent = (ppm) => `${fixed(ppm, 10_000, 2)}%`;

/** @param {number} ratio */
export const change = (ratio) => `${ratio >= M ? "+" : ""}${percent(ratio - M)}`;

/** @param {number} ratio */
export const times = (ratio) => `${fixed(ratio, M, 2)}x`;

/**
 * @template T
 * @param {(value: T) => string} write
 * @param {{estimate: T, low: T, high: T}} interval
 */
export const spread = (write, { estimate, low, high }) => `${write(estimate)} (${write(low)} to ${write(high)})`;

/** @param {{shape: string, units: Units | null} | null} model */
export function even(model) {
  if (model === null) return "none";
  return model.units === null ? model.shape : `${model.shape} ${spread(count, model.units)}`;
}

/** @param {(string | number)[]} fields */
export const row = (...fields) => `| ${fields.join(" | ")} |`;
