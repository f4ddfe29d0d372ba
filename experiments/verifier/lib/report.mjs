// The figure lines that report.md must have.

import { isUtf8 } from "node:buffer";
import { change, count, even, ms, percent, row, spread, text, times } from "./notation.mjs";
import { ascending, ladder } from "./search.mjs";
import { failed, quote } from "./verdict.mjs";

/** @import { StandingsResults } from "./rule-standings.mjs" */
/** @import { VerdictResults } from "./rule-verdict.mjs" */
/** @import { Experiment } from "./schema.mjs" */

/** @param {{verdict: string, winner?: string | null}} results */
export const verdictLine = ({ verdict, winner = null }) => `**Verdict: ${verdict}${winner === null ? "" : ` ${text(winner)}`}**`;

/** @type {(record: Experiment, value: number) => string} */
const total = ({ plan }, value) => (plan.metric === "instructions" ? count(value) : ms(value));

/** @type {(record: Experiment, results: VerdictResults) => string[]} */
export const verdictFigures = (record, results) => [
  ...armRows(record, results),
  verdictLine(results),
  ...judgementRows(results),
  ...results.effects.map(({ factors, time }) => row(text(factors.join(" x ")), spread(change, time))),
  ...searchRows(record, results),
  ...record.tries.map((each) => row(text(each.record), each.verdict, text(each.workloads.join(", ")))),
  termsRow(record, results),
  ...cellRows(record, results),
  ...pointRows(record, results),
];

/** @typedef {(record: Experiment, results: VerdictResults) => string[]} Table */

/** @type {Table} */
function armRows(record, { arms }) {
  const { phases, phase_names } = record.plan;
  return arms.map((each) => {
    const shown = each.phases_ns.filter((_, i) => phases && phase_names[i] !== "");
    return row(text(each.arm), total(record, each.total), ...[...shown, each.wall_ns, each.user_ns, each.system_ns].map(ms));
  });
}

/** @param {VerdictResults} results */
function judgementRows({ main, confirm, holdout }) {
  const all = Object.entries({ main, confirm, holdout }).flatMap(([stage, result]) =>
    result ? [...result.judgements, ...result.playoffs].map((judgement) => ({ stage, ...judgement })) : [],
  );
  const showsRest = all.some(({ without_best }) => without_best);
  return all.map(({ stage, arm, against, verdict, time, without_best, memory, tail }) => {
    const intervals = [time, ...(showsRest ? [without_best?.time] : []), memory, ...(tail ? [tail] : [])];
    return row(stage, text(arm), text(against), verdict, ...intervals.map((each) => (each ? spread(change, each) : "none")));
  });
}

/** @type {Table} */
const searchRows = ({ arms, searches }, results) =>
  searches.map(({ arm, workload, code_bytes, unit, points }, i) => {
    const { shape, crossings } = results.searches[i];
    const sizes = ladder(points).map(({ units }) => count(units));
    const code = code_bytes === null ? "none" : count(code_bytes);
    const crossed = crossings.map((crossing) => spread(count, crossing)).join("; ") || "none";
    return row(text(arms[arm].name), text(workload), code, shape, crossed, text(unit), `${sizes[0]} to ${sizes.at(-1)}`);
  });

/** @type {(record: Experiment, results: VerdictResults) => string} */
export const termsRow = ({ plan }, { main }) => row(main.blocks, percent(plan.margin_ppm), percent(plan.worst_loss_ppm), spread(change, main.twin));

/** @type {Table} */
export const cellRows = (record, { challengers }) =>
  challengers.flatMap(({ arm, cells }) =>
    cells.map(({ verdict, incumbent_ns, time, model }, i) => {
      const names = [arm, record.cells[i].workload, record.cells[i].size].map(text);
      const trade = model ? [ms(model.cost.estimate), ms(model.saving.estimate)] : ["none", "none"];
      return row(...names, verdict, total(record, incumbent_ns), spread(change, time), ...trade, even(model));
    }),
  );

/** @type {Table} */
const pointRows = (record, results) =>
  record.searches.flatMap(({ workload, points }, i) =>
    ascending(points.map((point, j) => ({ ...point, ...results.searches[i].points[j] }))).map((point) => {
      const run = point.control ? "metered" : point.fuel === null ? "whole" : "stopped";
      const totals = [point.incumbent_ns, point.challenger_ns].map((value) => total(record, value));
      return row(text(workload), count(point.units), run, point.blocks, ...totals, spread(change, point.time), point.faster);
    }),
  );

/**
 * @param {Experiment} record
 * @param {StandingsResults} results
 */
export function* standingsFigures({ arms, cells, ranking }, results) {
  yield verdictLine(results);
  for (const [i, { name, against, worst, speed_ppm }] of (ranking?.targets ?? []).entries()) {
    const attained = results.targets?.[i];
    if (!attained) continue;
    const { workload, size } = cells[attained.cells[0]];
    const cases = worst ? text(`${workload} (${size})`) : attained.cells.length;
    const goal = speed_ppm === null ? "none" : `${times(speed_ppm)}, ${attained.outcome}`;
    yield row(text(name), cases, text(against.map((arm) => arms[arm].name).join(", ")), spread(times, attained.speed), goal);
  }
  for (const { execution, process, ...each } of results.standings) {
    const parts = process ? [execution ? times(execution.estimate) : "none", times(process.estimate)] : [];
    yield row(text(each.group), each.class, text(each.peer), each.cells, spread(times, each.speed), ...parts, times(each.memory.estimate));
  }
  for (const i of results.worst) {
    const { best, time } = results.cells[i];
    yield row(...[cells[i].group, cells[i].workload, cells[i].size, best].map(text), spread(times, time));
  }
  for (const key of /** @type {const} */ (["total_ns", "wall_ns"])) {
    for (const [i, cell] of results.cells.entries()) {
      const medians = cell[key]?.map((median) => (median === null ? "absent" : ms(median)));
      if (medians) yield row(text(cells[i].workload), text(cells[i].size), cell.class, ...medians);
    }
  }
}

/**
 * @param {Buffer} bytes
 * @param {Iterable<string>} figures
 */
export function checkReport(bytes, figures) {
  if (!isUtf8(bytes)) throw failed("report.md is not valid UTF-8");
  const found = bytes
    .toString()
    .split("\n")
    .filter((line) => line.startsWith("**") || line.startsWith("| "));
  let next = 0;
  for (const wanted of figures) {
    const line = found[next++];
    if (line !== wanted) throw failed(`figure line ${next} of report.md is ${quote(line)}, but the results give ${quote(wanted)}`);
  }
  if (next < found.length) throw failed(`report.md has a figure line too many: ${quote(found[next])}`);
}
