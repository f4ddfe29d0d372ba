// What rule verdict-1 has of its own: its checks, and how its results and its report are written.

import { timeInterval } from "./blocks.mjs";
import { without } from "./json.mjs";
import { change, count, even, row, spread, text } from "./notation.mjs";
import { cellRows, termsRow, verdictLine } from "./report.mjs";
import { INCUMBENT, challengersOf } from "./schema.mjs";
import { fasterBy } from "./search.mjs";
import { range } from "./statistics.mjs";
import { failed } from "./verdict.mjs";

/** @import { Judgement } from "./judge.mjs" */
/** @import { Model } from "./model.mjs" */
/** @import { Replay } from "./order.mjs" */
/** @import { VerdictResults } from "./rule-verdict.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { StageResult } from "./stage.mjs" */

export const VERDICT_1_FAULT = { verdict: "invalid", winner: null, main: null, confirm: null, challengers: [], checks: [] };

const CHECK_BLOCKS = 12;

/**
 * @param {Experiment} record
 * @param {Replay} replay which has only the checks' rows left
 * @param {VerdictResults} results
 */
export function asVerdict1(record, replay, results) {
  const { verdict, winner, main, confirm, challengers } = results;
  const checks = record.checks.map(({ arm }, i) => replayCheck(record, replay, i, challengers[challengersOf(record).indexOf(arm)].model));
  return {
    results: {
      verdict,
      winner,
      main: writeStage(main),
      confirm: confirm && writeStage(confirm),
      challengers: challengers.map(({ arm, model, cells }) => ({
        arm,
        break_even: model,
        cells: cells.map(({ model, ...cell }) => ({ ...cell, break_even: model })),
      })),
      checks,
    },
    figures: figures(record, results, checks),
  };
}

/** @param {StageResult} stage */
function writeStage(stage) {
  /** @param {Judgement} judgement */
  const write = (judgement) => without(judgement, "without_best", "tail");
  return { ...without(stage, "swings"), judgements: stage.judgements.map(write), playoffs: stage.playoffs.map(write) };
}

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {number} index
 * @param {Model} claim the model that the check tests
 */
function replayCheck(record, replay, index, claim) {
  const { arm, cell } = record.checks[index];
  const crossing = claim?.units?.estimate ?? null;
  if (crossing === null) throw failed(`checks[${index}] tests an arm that has no finite break-even`);
  const blocks = range(CHECK_BLOCKS).map((block) => replay.block("check", block, [INCUMBENT, arm], [index]));
  const time = timeInterval(record, blocks, arm, INCUMBENT, [index]);
  // The constraints refuse a check without units.
  const units = /** @type {number} */ (cell.units);
  const repaid = claim?.shape === "after" ? units > crossing : units < crossing;
  return { time, predicted: repaid ? "challenger" : "incumbent", observed: fasterBy(time) };
}

/**
 * @param {Experiment} record
 * @param {VerdictResults} results
 * @param {ReturnType<typeof replayCheck>[]} checks
 */
function* figures(record, results, checks) {
  const { main, confirm, challengers } = results;
  yield verdictLine(results);
  for (const { arm, against, verdict, time, memory, p99 } of [...main.judgements, ...main.playoffs, ...(confirm?.judgements ?? [])]) {
    yield row(text(arm), text(against), verdict, spread(change, time), spread(change, memory), change(p99));
  }
  yield termsRow(record, results);
  for (const { arm, model } of challengers) {
    if (model === null) continue;
    const extent = model.units ? `${count(model.least)} to ${count(model.most)}` : "none";
    yield row(text(arm), even(model), text(record.plan.unit), `${model.cells} of ${model.of}`, extent);
  }
  for (const [i, { time, predicted, observed }] of checks.entries()) {
    const { arm, cell } = record.checks[i];
    yield row(text(record.arms[arm].name), text(cell.workload), count(cell.units), spread(change, time), predicted, observed);
  }
  yield* cellRows(record, results);
}
