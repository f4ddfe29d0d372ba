// Readers that check a JSON value's type, and give it back with that type known.

import { isObject } from "./json.mjs";
import { notEvaluable, quote } from "./verdict.mjs";

/**
 * @template T
 * @typedef {(value: unknown, path: string) => T} Reader
 */

/**
 * @template T
 * @param {string} wanted
 * @param {(value: unknown) => value is T} test
 * @returns {Reader<T>}
 */
const reader = (wanted, test) => (value, path) => {
  if (test(value)) return value;
  throw notEvaluable(`${path} is ${quote(value)}, but must be ${wanted}`);
};

export const string = reader("a string", (value) => typeof value === "string");
export const boolean = reader("true or false", (value) => typeof value === "boolean");
export const count = reader("a count", /** @returns {value is number} */ (value) => typeof value === "number" && value >= 0);
const anyObject = reader("an object", isObject);
const anyArray = reader("an array", Array.isArray);

/**
 * @template {string | number} T
 * @param {T[]} choices
 */
export const oneOf = (...choices) =>
  reader(choices.map(quote).join(" or "), /** @returns {value is T} */ (value) => choices.some((choice) => choice === value));

/**
 * @template T
 * @param {Reader<T>} read
 * @returns {Reader<T | null>}
 */
export const nullable = (read) => (value, path) => (value === undefined || value === null ? null : read(value, path));

/**
 * @template T
 * @param {Reader<T>} read
 * @returns {Reader<T[]>}
 */
export const array =
  (read, fewest = 0, most = Infinity) =>
  (value, path) => {
    const items = anyArray(value, path);
    if (items.length < fewest || items.length > most) {
      throw notEvaluable(`${path} has ${items.length} entries, but must have ${fewest} to ${most}`);
    }
    return items.map((item, i) => read(item, `${path}[${i}]`));
  };

/**
 * An array in which order and repeats mean nothing.
 * @template T
 * @param {Reader<T>} read
 * @returns {Reader<Set<T>>}
 */
export const setOf = (read) => (value, path) => new Set(array(read)(value, path));

/**
 * An object with any keys, and values of one type.
 * @template T
 * @param {Reader<T>} read
 * @returns {Reader<Map<string, T>>}
 */
export const mapOf = (read) => (value, path) =>
  new Map(Object.entries(anyObject(value, path)).map(([key, item]) => [key, read(item, `${path}[${quote(key)}]`)]));

/**
 * An object with these keys. Any others are dropped.
 * @template {Record<string, Reader<unknown>>} Fields
 * @param {Fields} fields
 * @returns {Reader<{[Key in keyof Fields]: ReturnType<Fields[Key]>}>}
 */
export const object = (fields) => (value, path) => {
  const source = anyObject(value, path);
  const entries = Object.entries(fields).map(([key, read]) => [key, read(source[key], path ? `${path}.${key}` : key)]);
  return Object.fromEntries(entries);
};
