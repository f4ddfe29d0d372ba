// Replays one stage of a verdict, look by look, until it stops.

import { ratios } from "./blocks.mjs";
import { judge } from "./judge.mjs";
import { INCUMBENT, TWIN, decidingCells } from "./schema.mjs";
import { M, interval, range } from "./statistics.mjs";

/** @import { Judgement } from "./judge.mjs" */
/** @import { Block, Replay, Stage } from "./order.mjs" */
/** @import { Experiment } from "./schema.mjs" */
/** @typedef {ReturnType<typeof look>["result"]} StageResult */

/** @param {number} ratio */
const isSwing = (ratio) => ratio < 800_000 || ratio > 1_250_000;

/** @param {Judgement} judgement */
const isInconclusive = ({ verdict }) => verdict === "inconclusive";

/**
 * A stage's result after these blocks, and whether more could add nothing to it.
 * @param {Experiment} record
 * @param {Block[]} blocks
 * @param {number[]} challengers
 */
function look(record, blocks, challengers) {
  const { plan } = record;
  const cells = decidingCells(record);
  const twinRatios = ratios(blocks, "total", [TWIN], [INCUMBENT], cells);
  const twin = interval(twinRatios);
  const drifted = twin.low > M + plan.margin_ppm || twin.high < M - plan.margin_ppm;
  const swings = record.rule === "verdict-1" ? 0 : twinRatios.filter(isSwing).length;
  const unsteady = 3 * swings > blocks.length;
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
  if (drifted || unsteady) verdict = "invalid";
  else if (accepted.length > 0) verdict = "accept";
  else if (judgements.some(isInconclusive)) verdict = "inconclusive";
  const winner = verdict === "accept" ? record.arms[leader].name : null;

  const lossIsOpen = plan.slower_ppm.some((loss) => judgements.some(({ time }) => time.low <= M + loss && M + loss < time.high));
  const open = unsteady || lossIsOpen || [...judgements, ...playoffs].some(isInconclusive);
  return { result: { blocks: blocks.length, verdict, winner, twin, swings, judgements, playoffs }, settled: drifted || !open };
}

/**
 * Takes blocks up to each look in turn, until one is settled or the last.
 * @template Result
 * @param {{first_look: number, last_look: number}} looks
 * @param {(block: number) => Block} take
 * @param {(blocks: Block[]) => {result: Result, settled: boolean}} lookAt
 */
export function untilSettled({ first_look, last_look }, take, lookAt) {
  /** @type {Block[]} */
  const blocks = [];
  // Each look is twice the one before.
  for (let n = first_look; ; n *= 2) {
    while (blocks.length < n) blocks.push(take(blocks.length));
    const { result, settled } = lookAt(blocks);
    if (settled || n === last_look) return { result, blocks };
  }
}

/**
 * @param {Experiment} record
 * @param {Replay} replay
 * @param {Stage} stage
 * @param {number[]} challengers
 */
export function replayStage(record, replay, stage, challengers) {
  const arms = [INCUMBENT, TWIN, ...challengers];
  const cells = range(record.cells.length);
  return untilSettled(
    record.plan,
    (block) => replay.block(stage, block, arms, cells),
    (blocks) => look(record, blocks, challengers),
  );
}
