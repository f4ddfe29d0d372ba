// Replays one stage of verdict-1, look by look, until it stops.

import { ratioInterval } from "./blocks.mjs";
import { judge } from "./judge.mjs";
import { INCUMBENT, TWIN } from "./schema.mjs";
import { M, range } from "./statistics.mjs";

/** @import { Judgement } from "./judge.mjs" */
/** @import { Block, Replay } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */

const FIRST_LOOK = 12;

/** @param {Judgement} judgement */
const isInconclusive = ({ verdict }) => verdict === "inconclusive";

/**
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number[]} challengers
 */
function look(record, blocks, challengers) {
  const { plan } = record;
  const cells = range(record.cells.length).slice(plan.decide_on === "last" ? -1 : 0);
  const twin = ratioInterval(blocks, "total", TWIN, INCUMBENT, cells);
  const judgements = challengers.map((arm) => judge(record, blocks, arm, INCUMBENT, cells));

  const accepted = challengers.filter((_, i) => judgements[i].verdict === "accept");
  const playoffs = [];
  let leader = accepted[0];
  for (const arm of accepted.slice(1)) {
    const playoff = judge(record, blocks, arm, leader, cells);
    playoffs.push(playoff);
    if (playoff.verdict === "accept") leader = arm;
  }

  let verdict = "decline";
  if (twin.low > M + plan.margin_ppm || twin.high < M - plan.margin_ppm) verdict = "invalid";
  else if (accepted.length > 0) verdict = "accept";
  else if (judgements.some(isInconclusive)) verdict = "inconclusive";
  const winner = verdict === "accept" ? record.arms[leader].name : null;
  return { blocks: blocks.length, verdict, winner, twin, judgements, playoffs };
}

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {"main" | "confirm"} stage
 * @param {number[]} challengers
 */
export function replayStage(record, replay, stage, challengers) {
  const arms = [INCUMBENT, TWIN, ...challengers];
  const cells = range(record.cells.length);
  /** @type {Block[]} */
  const blocks = [];
  for (let n = FIRST_LOOK; ; n *= 2) {
    while (blocks.length < n) blocks.push(replay.block(stage, blocks.length, arms, cells));
    const result = look(record, blocks, challengers);
    const settled = ![...result.judgements, ...result.playoffs].some(isInconclusive);
    if (result.verdict === "invalid" || settled || n === record.plan.last_look) return { result, blocks };
  }
}
