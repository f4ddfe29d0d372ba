// The contract's steps 1 to 4, in order. Step 5 needs the engine.

import { parseDecode, parseSamples } from "./csv.mjs";
import { readFile } from "./folder.mjs";
import { firstDifference, idOf, parseRecord, sha256 } from "./json.mjs";
import { Replay, decodeRowsByWorkload } from "./order.mjs";
import { checkReport, standingsFigures, verdictFigures, verdictLine } from "./report.mjs";
import { STANDINGS_FAULT, standingsResults } from "./rule-standings.mjs";
import { VERDICT_FAULT, verdictResults } from "./rule-verdict.mjs";
import { readExperiment, readSeal } from "./schema.mjs";
import { Refusal, failed, notEvaluable, tampered } from "./verdict.mjs";

/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { Outcome } from "./verdict.mjs" */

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
  const record = readExperiment(json);
  const samples = parseSamples(bytesOf("samples.csv"), record);
  const decodeRows = record.decode_pairs > 0 ? parseDecode(bytesOf("decode.csv"), record) : [];

  // 4. Its conclusions follow.
  const replay = new Replay(record, samples);
  const { results, figures } = conclude(record, replay, decodeRows);
  replay.finish();
  const difference = firstDifference(json.results, results, "results");
  if (difference) throw failed(difference);
  checkReport(bytesOf("report.md"), figures);
}

/**
 * What the record's rule gives, and the figure lines that follow from it.
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {DecodeRow[]} decodeRows
 */
function conclude(record, replay, decodeRows) {
  if (record.fault) {
    if (record.checks.length > 0 || record.decode_pairs > 0) throw failed("a record with a fault has checks or decode pairs");
    const results = record.rule === "verdict-1" ? VERDICT_FAULT : STANDINGS_FAULT;
    return { results, figures: [verdictLine(results)] };
  }
  if (record.rule === "verdict-1") {
    const results = verdictResults(record, replay, decodeRowsByWorkload(record, decodeRows));
    return { results, figures: verdictFigures(record, results) };
  }
  const results = standingsResults(record, replay);
  return { results, figures: standingsFigures(record, results) };
}
