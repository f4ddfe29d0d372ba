// The keys, types and constraints of record.json.

import { M } from "./statistics.mjs";
import { array, boolean, count, mapOf, nullable, object, oneOf, setOf, string } from "./shapes.mjs";
import { notEvaluable, quote } from "./verdict.mjs";

/** @import { JsonObject } from "./json.mjs" */
/** @typedef {ReturnType<typeof experiment>} Experiment */

export const INCUMBENT = 0;
export const TWIN = 1;
export const SUBJECT = 0;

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

const experiment = object({
  rule: oneOf("verdict-1", "standings-1"),
  time: string,
  kind: oneOf("gate", "sweep", "compare", "peers"),
  seed: count,
  plan: object({
    question: string,
    gate: nullable(string),
    unit: string,
    phases: boolean,
    decide_on: oneOf("all", "last"),
    last_look: oneOf(12, 24, 48),
    margin_ppm: count,
    worst_loss_ppm: count,
    memory_loss_ppm: nullable(count),
    p99_loss_ppm: nullable(count),
    widen_ppm: count,
  }),
  arms: array(object({ name: string, command: string, gates: mapOf(string) }), 1, 32),
  cells: array(cell, 1, 256),
  checks: array(object({ arm: count, cell }), 0, 64),
  decode_pairs: count,
  board: (value, path) => (value === "not checked" ? null : checkedBoard(value, path)),
  fault: nullable(object({ arm: string, workload: string, size: string, problem: string })),
});

/**
 * @param {boolean} holds
 * @param {string} otherwise
 */
function demand(holds, otherwise) {
  if (!holds) throw notEvaluable(otherwise);
}

/**
 * What must be understood before any hash can be checked.
 * @param {JsonObject} json
 */
export function readSeal(json) {
  demand(json.format === 1, `format ${quote(json.format)} is not known: this verifier reads format 1`);
  const seal = object({ id: string, files: mapOf(string) })(json, "");
  demand(seal.files.size <= 32, "files lists more than 32 files");
  for (const name of seal.files.keys()) demand(FILE_NAME.test(name), `files lists ${quote(name)}, which is not an allowed name`);
  for (const name of ["samples.csv", "report.md"]) demand(seal.files.has(name), `files does not list ${name}`);
  return seal;
}

/** @param {Experiment} record */
export const challengersOf = (record) => [...record.arms.keys()].slice(TWIN + 1);

/** @param {Experiment} record */
export const peersOf = (record) => [...record.arms.keys()].slice(SUBJECT + 1);

/** @param {Experiment} record */
export const workloadsOf = (record) => [...new Set(record.cells.map(({ workload }) => workload))];

/** @param {JsonObject} json */
export function readExperiment(json) {
  const record = experiment(json, "");
  const { rule, kind, plan, arms, board, decode_pairs: pairs } = record;
  demand((rule === "standings-1") === (kind === "peers"), `rule ${rule} does not go with kind ${kind}`);
  demand(new Set(arms.map(({ name }) => name)).size === arms.length, "two arms have the same name");
  demand(plan.margin_ppm < M, "plan.margin_ppm is not below 1,000,000");
  demand(board === null || board.arms.length === arms.length, "board does not have one tally for each arm");
  demand(pairs === 0 || (pairs >= 48 && pairs <= 10_000), "decode_pairs is neither 0 nor from 48 to 10,000");
  demand(pairs === 0 || plan.phases, "decode_pairs is above 0 without plan.phases");
  if (rule === "verdict-1") constrainVerdict(record);
  else constrainStandings(record);
  return record;
}

/** @param {Experiment} record */
function constrainVerdict(record) {
  const challengers = challengersOf(record);
  demand(challengers.length > 0, "verdict-1 needs at least 3 arms");
  record.cells.forEach(({ absent }, i) => demand(absent.size === 0, `cells[${i}].absent is not empty`));
  record.checks.forEach((check, i) => {
    demand(challengers.includes(check.arm), `checks[${i}].arm is not a challenger`);
    demand(check.cell.units !== null, `checks[${i}].cell.units is null`);
  });
}

/** @param {Experiment} record */
function constrainStandings(record) {
  const peers = peersOf(record);
  demand(peers.length > 0, "standings-1 needs at least 2 arms");
  record.cells.forEach(({ absent }, i) => {
    demand([...absent].every((arm) => peers.includes(arm)), `cells[${i}].absent holds an index that is not a peer's`);
    demand(peers.some((peer) => !absent.has(peer)), `no peer ran cells[${i}]`);
  });
  demand(record.checks.length === 0, "standings-1 has no checks");
  demand(record.decode_pairs === 0, "standings-1 has no decode pairs");
}
