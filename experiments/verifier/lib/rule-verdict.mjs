// The results of rule verdict-2, from which those of verdict-1 are also made.

import { medianOf, medianTotals } from "./blocks.mjs";
import { breakEven } from "./break-even.mjs";
import { tradesByCell } from "./costs.mjs";
import { effects } from "./effects.mjs";
import { judge } from "./judge.mjs";
import { cellModel, challengerModel } from "./model.mjs";
import { INCUMBENT, challengersOf, decidingCells } from "./schema.mjs";
import { replaySearches } from "./search.mjs";
import { replayStage } from "./stage.mjs";
import { MAX, greatest } from "./statistics.mjs";

/** @import { Measure } from "./blocks.mjs" */
/** @import { DecodeRow } from "./csv.mjs" */
/** @import { Block, Replay, Stage } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @import { SearchResult } from "./search.mjs" */
/** @import { StageResult } from "./stage.mjs" */
/** @typedef {ReturnType<typeof verdictResults>} VerdictResults */

export const VERDICT_FAULT = {
  verdict: "invalid",
  winner: null,
  main: null,
  confirm: null,
  holdout: null,
  arms: [],
  effects: [],
  challengers: [],
  searches: [],
};

const MOST_UNCONFIRMED = 4;

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {Map<string, DecodeRow[]>} decodeRows
 */
export function verdictResults(record, replay, decodeRows) {
  const challengers = challengersOf(record);
  const { result: main, blocks } = replayStage(record, replay, "main", challengers);
  const decision = decide(record, replay, main);
  const searches = replaySearches(record, replay, blocks);
  return {
    ...decision,
    arms: [INCUMBENT, ...challengers].map((arm) => describeArm(record, blocks, arm)),
    effects: effects(record, blocks),
    challengers: challengers.map((arm) => describeChallenger(record, blocks, decodeRows, searches, arm)),
    searches,
  };
}

/**
 * Puts the winner of `main`, if there is one, through the further stages that are called for.
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {StageResult} main
 */
function decide(record, replay, main) {
  /** @type {(terms: Experiment, stage: Stage) => StageResult} */
  const retry = (terms, stage) => replayStage(terms, replay, stage, [record.arms.findIndex(({ name }) => name === main.winner)]).result;

  const confirm = main.winner !== null && challengersOf(record).length > MOST_UNCONFIRMED ? retry(record, "confirm") : null;
  let { verdict, winner } = confirm ?? main;
  let holdout = null;
  if (winner !== null && confirmationIsOwed(record.tries)) {
    if (record.held_out.length > 0) {
      holdout = retry({ ...record, cells: record.held_out, plan: { ...record.plan, decide_on: "all", niche: new Set() } }, "holdout");
    }
    ({ verdict, winner } = holdout ?? { verdict: "inconclusive", winner: null });
  }
  return { verdict, winner, main, confirm, holdout };
}

/** @param {Experiment["tries"]} tries */
export function confirmationIsOwed(tries) {
  const lastConfirmed = tries.findLastIndex(({ verdict, rule }) => verdict === "accept" && rule !== "verdict-1");
  return tries.slice(lastConfirmed + 1).some(({ verdict }) => verdict !== "accept");
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number} arm
 */
function describeArm(record, blocks, arm) {
  /** @param {Measure} measure */
  const sum = (measure) => decidingCells(record).reduce((all, cell) => Math.min(MAX, all + medianOf(blocks, measure, arm, cell)), 0);
  return {
    arm: record.arms[arm].name,
    total: sum("total"),
    phases_ns: [sum("decode"), sum("instantiate"), sum("execute")],
    wall_ns: sum("wall"),
    user_ns: sum("user"),
    system_ns: sum("system"),
  };
}

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {Map<string, DecodeRow[]>} decodeRows
 * @param {SearchResult[]} searches
 * @param {number} arm
 */
function describeChallenger(record, blocks, decodeRows, searches, arm) {
  const models = tradesByCell(record, blocks, decodeRows, arm).map((trades) => trades && cellModel(trades));
  const cells = models.map((model, cell) => {
    const { verdict, time, memory } = judge(record, blocks, arm, INCUMBENT, [cell]);
    return { verdict, time, memory, ...medianTotals(blocks, arm, cell), model };
  });
  const model = challengerModel(models);
  return { arm: record.arms[arm].name, break_even: breakEven(record, searches, arm, model), model, cells };
}

/**
 * The record's own break-even.
 * @param {VerdictResults} results
 */
export function featuredBreakEven({ main, confirm, challengers }) {
  const { winner, judgements } = confirm ?? main;
  const featured = winner ?? greatest(judgements, ({ time }) => -time.estimate).arm;
  return challengers.find(({ arm }) => arm === featured)?.break_even;
}
