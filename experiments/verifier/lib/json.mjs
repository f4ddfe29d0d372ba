// The subset of JSON that a record is written in: reading it, hashing it and comparing it.

import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { notEvaluable, quote } from "./verdict.mjs";

/** @typedef {Record<string, unknown>} JsonObject */

const DEEPEST = 32;

/**
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {string | Buffer} data */
export const sha256 = (data) => createHash("sha256").update(data).digest("hex");

/** @param {string} problem */
const unreadable = (problem) => notEvaluable(`record.json ${problem}`);

/**
 * @param {Buffer} bytes
 * @returns {JsonObject}
 */
export function parseRecord(bytes) {
  if (!isUtf8(bytes)) throw unreadable("is not valid UTF-8");
  const text = bytes.toString();
  if (text.startsWith("\ufeff")) throw unreadable("starts with a byte order mark");
  try {
    checkTokens(text);
    const value = JSON.parse(text);
    if (!isObject(value)) throw unreadable("is not an object");
    return value;
  } catch (error) {
    throw error instanceof SyntaxError ? unreadable(`is not JSON: ${error.message}`) : error;
  }
}

/**
 * Checks the limits on the text, because parsing forgets how a number was written and drops the
 * earlier values of a repeated key. The grammar is left to `JSON.parse`.
 * @param {string} text
 */
function checkTokens(text) {
  const tokens = /[[\]{}:"]|[-0-9][-+.eE0-9]*/g;
  let depth = 0;
  let lastString = "";
  for (let match; (match = tokens.exec(text)); ) {
    const token = match[0];
    if (token === "[" || token === "{") {
      if (++depth > DEEPEST) throw unreadable(`nests more than ${DEEPEST} deep`);
    } else if (token === "]" || token === "}") {
      depth--;
    } else if (token === '"') {
      let end = match.index + 1;
      while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
      if (end >= text.length) throw unreadable("ends inside a string");
      tokens.lastIndex = end + 1;
      lastString = JSON.parse(text.slice(match.index, end + 1));
      if (/\p{Surrogate}/u.test(lastString)) throw unreadable("holds an unpaired surrogate");
    } else if (token === ":") {
      if (/\P{ASCII}/u.test(lastString)) throw unreadable(`has the key ${quote(lastString)}, which is not ASCII`);
    } else if (!/^(0|-?[1-9][0-9]*)$/.test(token) || !Number.isSafeInteger(Number(token))) {
      throw unreadable(`has the number ${quote(token)}, which is not a plain integer below 2^53 in size`);
    }
  }
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

/** @type {(object: JsonObject, ...keys: string[]) => JsonObject} */
export const without = (object, ...keys) => Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

/**
 * The id that a record should have.
 * @param {JsonObject} record
 */
export const idOf = (record) => sha256(canonical(without(record, "id")));

/**
 * Says where a recorded value first departs from the one worked out, or gives null if nowhere.
 * @param {unknown} found
 * @param {unknown} wanted
 * @param {string} path
 * @returns {string | null}
 */
export function firstDifference(found, wanted, path) {
  if (Array.isArray(found) && Array.isArray(wanted)) {
    if (found.length !== wanted.length) return `${path} has ${found.length} entries, but the rule gives ${wanted.length}`;
    return wanted.reduce((first, item, i) => first ?? firstDifference(found[i], item, `${path}[${i}]`), null);
  }
  if (isObject(found) && isObject(wanted)) {
    for (const key of Object.keys(wanted)) {
      const difference = firstDifference(found[key], wanted[key], `${path}.${key}`);
      if (difference) return difference;
    }
    const extra = Object.keys(found).find((key) => !Object.hasOwn(wanted, key));
    return extra === undefined ? null : `${path} has the key ${quote(extra)}, which the rule does not give`;
  }
  return found === wanted ? null : `${path} is ${quote(found)}, but the rule gives ${quote(wanted)}`;
}
