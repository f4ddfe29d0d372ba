// The results of rule verdict-1.

import { medianOf } from "./blocks.mjs";
import { breakEven, headline } from "./break-even.mjs";
import { tradesByCell } from "./costs.mjs";
import { judge, timeInterval } from "./judge.mjs";
import { INCUMBENT, TWIN, challengersOf } from "./schema.mjs";
import { replayStage } from "./stage.mjs";
import { M, range } from "./statistics.mjs";
import { failed } from "./verdict.mjs";

/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Block, Replay } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {ReturnType<typeof verdictResults>} VerdictResults */

export const VERDICT_FAULT = { verdict: "invalid", winner: null, main: null, confirm: null, challengers: [], checks: [] };

const MOST_UNCONFIRMED = 4;
const CHECK_BLOCKS = 12;

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {Map<string, DecodeRow[]>} decodeRows
 */
export function verdictResults(record, replay, decodeRows) {
  const arms = challengersOf(record);
  const { result: main, blocks } = replayStage(record, replay, "main", arms);
  const confirm =
    main.verdict === "accept" && arms.length > MOST_UNCONFIRMED
      ? replayStage(record, replay, "confirm", [record.arms.findIndex(({ name }) => name === main.winner)]).result
      : null;
  const { verdict, winner } = confirm ?? main;
  const challengers = arms.map((arm) => describeChallenger(record, blocks, decodeRows, arm));
  const checks = record.checks.map(({ arm }, i) => replayCheck(record, replay, i, challengers[arm - TWIN - 1].break_even));
  return { verdict, winner, main, confirm, challengers, checks };
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {Map<string, DecodeRow[]>} decodeRows
 * @param {number} arm
 */
function describeChallenger(record, blocks, decodeRows, arm) {
  const breakEvens = tradesByCell(record, blocks, decodeRows, arm).map((trades) => trades && breakEven(trades));
  const cells = breakEvens.map((break_even, cell) => {
    const { verdict, time, memory } = judge(record, blocks, arm, INCUMBENT, [cell]);
    const incumbent_ns = medianOf(blocks, "total", INCUMBENT, cell);
    const challenger_ns = medianOf(blocks, "total", arm, cell);
    return { verdict, time, memory, incumbent_ns, challenger_ns, break_even };
  });
  return { arm: record.arms[arm].name, break_even: headline(breakEvens), cells };
}

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {number} index
 * @param {ReturnType<typeof headline>} claim the headline that the check tests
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
  return {
    time,
    predicted: repaid ? "challenger" : "incumbent",
    observed: time.high < M ? "challenger" : time.low > M ? "incumbent" : "unclear",
  };
}
