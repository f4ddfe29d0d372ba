// The constraints on record.json that its keys and types do not express.

import { challengersOf, hasPhases, peersOf, workloadsOf } from "./schema.mjs";
import { M } from "./statistics.mjs";
import { demand, quote } from "./verdict.mjs";

/** @import { Experiment } from "./schema.mjs" */

const MOST_POINTS = 4096;

/** @param {Experiment} record */
export function constrain(record) {
  const { rule, kind, plan, arms, board, decode_pairs: pairs } = record;
  demand(rule.startsWith("standings") === (kind === "peers"), `rule ${rule} does not go with kind ${kind}`);
  demand(new Set(arms.map(({ name }) => name)).size === arms.length, "two arms have the same name");
  demand(board === null || board.arms.length === arms.length, "board does not have one tally for each arm");
  const fewestPairs = Math.max(48, plan.last_look);
  demand(pairs === 0 || (pairs >= fewestPairs && pairs <= 10_000), `decode_pairs is neither 0 nor from ${fewestPairs} to 10,000`);
  demand(pairs === 0 || plan.phases, "decode_pairs is above 0 without plan.phases");
  constrainPlan(record);
  if (kind === "peers") constrainStandings(record);
  else constrainVerdict(record);
}

/** @param {Experiment} record */
function constrainPlan(record) {
  const { margin_ppm, first_look, last_look, niche, factors } = record.plan;
  demand(margin_ppm < M, "plan.margin_ppm is not below 1,000,000");
  demand(first_look <= last_look, "plan.first_look is after plan.last_look");
  const workloads = new Set(workloadsOf(record));
  for (const name of niche) demand(workloads.has(name), `plan.niche names ${quote(name)}, which is no cell's workload`);
  const k = factors.length;
  if (k === 0) return;
  demand(k === 2 || k === 3, "plan.factors has neither 2 nor 3 names");
  demand(record.arms.length === 2 ** k + 1, `${k} factors need ${2 ** k + 1} arms`);
}

/** @param {Experiment} record */
function constrainVerdict(record) {
  const { rule, cells, held_out, tries, searches, checks } = record;
  const challengers = challengersOf(record);
  demand(challengers.length > 0, `${rule} needs at least 3 arms`);
  for (const [key, list] of Object.entries({ cells, held_out })) {
    list.forEach(({ absent }, i) => demand(absent.size === 0, `${key}[${i}].absent is not empty`));
  }
  for (const [key, list] of Object.entries({ searches, checks })) {
    list.forEach(({ arm }, i) => demand(challengers.includes(arm), `${key}[${i}].arm is not a challenger`));
  }
  const tried = new Set(tries.flatMap(({ workloads }) => workloads));
  held_out.forEach(({ workload }, i) => demand(!tried.has(workload), `held_out[${i}] is of a workload that an earlier try ran`));
  demand(searches.flatMap(({ points }) => points).length <= MOST_POINTS, "searches have more than 4,096 points in all");
  searches.forEach(({ points }, i) => {
    demand(points.filter(({ control }) => !control).length >= 2, `searches[${i}] has fewer than two points that are not controls`);
    points.forEach(({ cell }, j) => demand(cell === null || cell < cells.length, `searches[${i}].points[${j}].cell is not a cell's index`));
  });
  checks.forEach(({ cell }, i) => demand(cell.units !== null, `checks[${i}].cell.units is null`));
}

/** @param {Experiment} record */
function constrainStandings(record) {
  const { rule, plan, cells, held_out, searches, checks } = record;
  const peers = peersOf(record);
  demand(peers.length > 0, `${rule} needs at least 2 arms`);
  cells.forEach(({ absent }, i) => {
    demand([...absent].every((arm) => peers.includes(arm)), `cells[${i}].absent holds an index that is not a peer's`);
    demand(peers.some((peer) => !absent.has(peer)), `no peer ran cells[${i}]`);
  });
  demand(plan.metric === "time", `${rule} has no metric but time`);
  for (const [key, list] of Object.entries({ held_out, searches, checks })) demand(list.length === 0, `${rule} has no ${key}`);
  demand(record.decode_pairs === 0, `${rule} has no decode pairs`);
  constrainRanking(record);
}

/** @param {Experiment} record */
function constrainRanking(record) {
  if (!record.ranking) return;
  const { rivals, whole_process, targets } = record.ranking;
  demand([...rivals, ...whole_process].every((arm) => peersOf(record).includes(arm)), "ranking holds an index that is not a peer's");
  targets.forEach(({ arm, against, measure }, i) => {
    const named = [arm, ...against];
    demand(named.every((each) => each < record.arms.length), `ranking.targets[${i}] holds an index that is not an arm's`);
    /** @type {(each: number) => boolean} */
    const reports = (each) => (measure === "execution" ? hasPhases(record, each) : !whole_process.has(each));
    demand(measure === "process" || named.every(reports), `ranking.targets[${i}] has an arm that does not report its measure`);
  });
}
