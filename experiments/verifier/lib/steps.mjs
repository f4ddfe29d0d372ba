// The contract's steps 1 to 4, in order. Step 5 needs the engine.

import { constrain } from "./constraints.mjs";
import { parseDecode, parseSamples } from "./csv.mjs";
import { readFile } from "./folder.mjs";
import { firstDifference, idOf, parseRecord, sha256 } from "./json.mjs";
import { Replay, decodeRowsByWorkload } from "./order.mjs";
import { checkReport, standingsFigures, verdictFigures, verdictLine } from "./report.mjs";
import { STANDINGS_FAULT, standingsResults } from "./rule-standings.mjs";
import { VERDICT_1_FAULT, asVerdict1 } from "./rule-verdict-1.mjs";
import { VERDICT_FAULT, featuredBreakEven, verdictResults } from "./rule-verdict.mjs";
import { readExperiment, readSeal } from "./schema.mjs";
import { Refusal, failed, notEvaluable, tampered } from "./verdict.mjs";

/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Outcome } from "./verdict.mjs" */

const FAULT_RESULTS = { "verdict-1": VERDICT_1_FAULT, "verdict-2": VERDICT_FAULT, "standings-1": STANDINGS_FAULT, "standings-2": STANDINGS_FAULT };

/**
 * @param {string} folder
 * @returns {Outcome}
 */
export function verify(folder) {
  try {
    takeSteps(folder);
    return { verdict: "PASS-PARTIAL", cause: null };
  } catch (error) {
    if (error instanceof Refusal) return { verdict: error.verdict, cause: error.message };
    throw error;
  }
}

/** @param {Buffer | string} file */
function readable(file) {
  if (typeof file === "string") throw notEvaluable(file);
  return file;
}

/** @param {string} folder */
function takeSteps(folder) {
  // 1. The record says what it is.
  const json = parseRecord(readable(readFile(folder, "record.json")));
  const seal = readSeal(json);

  // 2. Nothing has changed since it was sealed.
  if (seal.id !== idOf(json)) throw tampered("record.json does not match its id");
  /** @type {Map<string, Buffer | string>} */
  const files = new Map();
  for (const [name, hash] of seal.files) {
    const file = readFile(folder, name);
    if (typeof file !== "string" && sha256(file) !== hash) throw tampered(`${name} does not match its hash`);
    files.set(name, file);
  }

  // 3. It is whole and well formed.
  files.forEach(readable);
  /** @param {string} name */
  const bytesOf = (name) => readable(files.get(name) ?? `files does not list ${name}`);
  const record = readExperiment(json, seal.format);
  constrain(record);
  const samples = parseSamples(bytesOf("samples.csv"), record);
  const decodeRows = record.decode_pairs > 0 ? parseDecode(bytesOf("decode.csv"), record) : [];

  // 4. Its conclusions follow.
  const replay = new Replay(record, samples);
  const { results, break_even = null, figures } = conclude(record, replay, decodeRows);
  replay.finish();
  const difference =
    firstDifference(json.results, results, "results") ??
    (record.format === 1 ? null : firstDifference(json.break_even ?? null, break_even, "break_even"));
  if (difference) throw failed(difference);
  checkReport(bytesOf("report.md"), figures);
}

/**
 * What the record's rule gives, and the figure lines that follow from it.
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {DecodeRow[]} decodeRows
 * @returns {{results: object, break_even?: object | null, figures: Iterable<string>}}
 */
function conclude(record, replay, decodeRows) {
  if (record.fault) {
    if (record.searches.length > 0 || record.checks.length > 0 || record.decode_pairs > 0) {
      throw failed("a record with a fault has searches, checks or decode pairs");
    }
    const results = FAULT_RESULTS[record.rule];
    return { results, figures: [verdictLine(results)] };
  }
  if (record.kind === "peers") {
    const results = standingsResults(record, replay);
    return { results, figures: standingsFigures(record, results) };
  }
  const results = verdictResults(record, replay, decodeRowsByWorkload(record, decodeRows));
  if (record.rule === "verdict-1") return asVerdict1(record, replay, results);
  return { results, break_even: featuredBreakEven(results), figures: verdictFigures(record, results) };
}
