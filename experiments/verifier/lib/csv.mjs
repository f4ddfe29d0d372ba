// Reads the two CSV files. Whether they hold the right rows is for order.mjs.

import { challengersOf } from "./schema.mjs";
import { MAX } from "./statistics.mjs";
import { notEvaluable, quote } from "./verdict.mjs";

/** @import { Experiment } from "./schema.mjs" */
/** @typedef {ReturnType<typeof parseSamples>[number]} Sample */
/** @typedef {ReturnType<typeof parseDecode>[number]} DecodeRow */

const NUMBER = "(?:0|[1-9][0-9]{0,14})";
const FIRST_COLUMNS = "stage,block,arm,cell,decode_ns,instantiate_ns,execute_ns,deferred_ns,wall_ns,cpu_us,peak_kib";
const SAMPLES = {
  1: { header: FIRST_COLUMNS, stages: ["main", "confirm", "check"] },
  2: { header: `${FIRST_COLUMNS},user_us,instructions,tail_ns,status`, stages: ["main", "confirm", "holdout", "search"] },
};

/**
 * @template T
 * @param {string} name
 * @param {Buffer} bytes
 * @param {string} header
 * @param {string} firstField a pattern; the other fields are numbers
 * @param {(fields: string[]) => T} convert
 */
function parse(name, bytes, header, firstField, convert) {
  const lines = bytes.toString("latin1").split("\n");
  if (lines.pop() !== "") throw notEvaluable(`${name} does not end in a line feed`);
  if (lines[0] !== header) throw notEvaluable(`the header of ${name} is ${quote(lines[0])}, but must be ${quote(header)}`);
  const row = new RegExp(`^${firstField}(?:,${NUMBER}){${header.split(",").length - 1}}$`);
  return lines.slice(1).map((line, i) => {
    if (!row.test(line)) throw notEvaluable(`line ${i + 2} of ${name} is not well formed: ${quote(line)}`);
    return convert(line.split(","));
  });
}

/**
 * @param {Buffer} bytes
 * @param {Experiment} record
 */
export function parseSamples(bytes, { format, plan }) {
  const { header, stages } = SAMPLES[format];
  return parse("samples.csv", bytes, header, `(?:${stages.join("|")})`, ([stage, ...fields]) => {
    const [block, arm, cell, decode, instantiate, execute, deferred, wall, cpu, peak, user = 0, instructions = 0, tail = 0] = fields.map(Number);
    // A product above MAX may be rounded, but whatever is made of it is clamped to MAX.
    const totals = { time: plan.phases ? decode + instantiate + execute : wall, cpu: 1000 * cpu, instructions };
    return {
      stage,
      block,
      arm,
      cell,
      decode,
      instantiate,
      execute,
      deferred,
      wall,
      user: 1000 * user,
      system: 1000 * Math.max(0, cpu - user),
      total: Math.min(MAX, totals[plan.metric] || 1),
      execution: execute || 1,
      process: wall || 1,
      peak: peak || 1,
      tail: tail || 1,
    };
  });
}

/**
 * Each row's `extra` holds, at a challenger's index, its decode time less the incumbent's.
 * @param {Buffer} bytes
 * @param {Experiment} record
 */
export function parseDecode(bytes, record) {
  const header = ["workload,pair,arm0", ...challengersOf(record).map((arm) => `arm${arm}`)].join(",");
  return parse("decode.csv", bytes, header, NUMBER, (fields) => {
    const [workload, pair, incumbent, ...challengers] = fields.map(Number);
    return { workload, pair, extra: [0, 0, ...challengers.map((time) => time - incumbent)] };
  });
}
