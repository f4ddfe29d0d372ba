// The keys and types of record.json.

import { LOOKS } from "./statistics.mjs";
import { array, boolean, count, mapOf, nullable, object, oneOf, setOf, string } from "./shapes.mjs";
import { demand, notEvaluable, quote } from "./verdict.mjs";

/** @import { JsonObject } from "./json.mjs" */
/** @import { Reader } from "./shapes.mjs" */
/** @typedef {1 | 2} Format */
/** @typedef {ReturnType<typeof readExperiment>} Experiment */
/** @typedef {ReturnType<typeof search>} Search */
/** @typedef {ReturnType<typeof target>} Target */

export const INCUMBENT = 0;
export const TWIN = 1;
export const SUBJECT = 0;
export const CLASSES = ["short", "medium", "between", "long"];

const FILE_NAME = /^[a-z0-9][a-z0-9-]{0,63}\.(csv|md|svg)$/;

const cell = object({
  workload: string,
  size: string,
  group: string,
  work: nullable(count),
  units: nullable(count),
  code_bytes: nullable(count),
  module: nullable(string),
  output: nullable(string),
  absent: setOf(count),
});
const tally = object({ pass: count, fail: count, unsupported: count, gated: count, unimplemented: count, scripts: string });
const checkedBoard = object({ suite: string, arms: array(tally) });
const earlierTry = object({
  record: string,
  rule: oneOf("verdict-1", "verdict-2", "standings-1", "standings-2"),
  verdict: oneOf("accept", "decline", "inconclusive", "invalid", "measured"),
  workloads: array(string),
});
const look = oneOf(...LOOKS);
const point = object({ units: count, work: nullable(count), fuel: nullable(count), cell: nullable(count), control: boolean, last_look: look });
const search = object({ arm: count, workload: string, code_bytes: nullable(count), unit: string, points: array(point) });
const target = object({
  name: string,
  arm: count,
  against: array(count),
  workloads: setOf(string),
  class: nullable(oneOf(...CLASSES)),
  measure: oneOf("total", "execution", "process"),
  worst: boolean,
  speed_ppm: nullable(count),
});
const ranking = object({ rivals: setOf(count), whole_process: setOf(count), targets: array(target, 0, 64) });

/**
 * Both formats are read into one shape, so that the rules need not tell them apart.
 * @param {Format} format
 * @param {boolean} isRanked whether the rule is standings-2
 */
function experiment(format, isRanked) {
  /**
   * A key that one format has, and what it stands for in the other.
   * @type {<T>(only: Format, read: Reader<T>, otherwise: NoInfer<T>) => Reader<T>}
   */
  const onlyIn = (only, read, otherwise) => (format === only ? read : () => otherwise);
  return object({
    format: () => format,
    rule: format === 1 ? oneOf("verdict-1", "standings-1") : oneOf("verdict-2", "standings-1", "standings-2"),
    time: string,
    kind: oneOf("gate", "sweep", "compare", "peers"),
    seed: count,
    plan: object({
      question: string,
      gate: nullable(string),
      unit: string,
      metric: onlyIn(2, oneOf("time", "cpu", "instructions"), "time"),
      phases: boolean,
      phase_names: onlyIn(2, array(string, 3, 3), []),
      decide_on: oneOf("all", "last"),
      niche: onlyIn(2, setOf(string), new Set()),
      factors: onlyIn(2, array(string), []),
      first_look: onlyIn(2, look, 12),
      last_look: format === 1 ? oneOf(12, 24, 48) : look,
      margin_ppm: count,
      worst_loss_ppm: count,
      memory_loss_ppm: nullable(count),
      tail_loss_ppm: onlyIn(2, nullable(count), null),
      p99_loss_ppm: nullable(count),
      slower_ppm: onlyIn(2, array(count), []),
      widen_ppm: count,
    }),
    arms: array(object({ name: string, command: string, gates: mapOf(string) }), 1, 32),
    cells: array(cell, 1, 256),
    tries: onlyIn(2, array(earlierTry), []),
    held_out: onlyIn(2, array(cell, 0, 256), []),
    searches: onlyIn(2, array(search), []),
    checks: onlyIn(1, array(object({ arm: count, cell }), 0, 64), []),
    ranking: (value, path) => (isRanked ? ranking(value, path) : null),
    decode_pairs: count,
    board: (value, path) => (value === "not checked" ? null : checkedBoard(value, path)),
    fault: nullable(object({ arm: string, workload: string, size: string, problem: string })),
  });
}

/** @type {Reader<Format>} */
function knownFormat(format) {
  if (format === 1 || format === 2) return format;
  throw notEvaluable(`format ${quote(format)} is not known: this verifier reads formats 1 and 2`);
}

/**
 * What must be understood before any hash can be checked.
 * @param {JsonObject} json
 */
export function readSeal(json) {
  const seal = object({ format: knownFormat, id: string, files: mapOf(string) })(json, "");
  demand(seal.files.size <= 32, "files lists more than 32 files");
  for (const name of seal.files.keys()) demand(FILE_NAME.test(name), `files lists ${quote(name)}, which is not an allowed name`);
  for (const name of ["samples.csv", "report.md"]) demand(seal.files.has(name), `files does not list ${name}`);
  return seal;
}

/** @param {Experiment} record */
export const challengersOf = (record) => [...record.arms.keys()].slice(TWIN + 1);

/** @param {Experiment} record */
export const peersOf = (record) => [...record.arms.keys()].slice(SUBJECT + 1);

/** @type {(record: Experiment, arm: number) => boolean} */
export const hasPhases = ({ plan, ranking }, arm) => plan.phases && !ranking?.whole_process.has(arm);

/** @type {(record: Experiment, arm: number, cell: number) => boolean} */
export const ran = (record, arm, cell) => !record.cells[cell].absent.has(arm);

/** @param {Experiment} record */
export const workloadsOf = (record) => [...new Set(record.cells.map(({ workload }) => workload))];

/**
 * The indexes of the cells that a verdict rests on.
 * @param {Experiment} record
 */
export const decidingCells = ({ cells, plan }) => [...cells.keys()].slice(plan.decide_on === "last" ? -1 : 0);

/**
 * @param {JsonObject} json
 * @param {Format} format
 */
export const readExperiment = (json, format) => experiment(format, json.rule === "standings-2")(json, "");
