// The figure lines that report.md must have.

import { isUtf8 } from "node:buffer";
import { change, count, even, ms, percent, row, spread, text, times } from "./notation.mjs";
import { failed, quote } from "./verdict.mjs";

/** @import { StandingsResults } from "./rule-standings.mjs" */
/** @import { VerdictResults } from "./rule-verdict.mjs" */
/** @import { Experiment } from "./schema.mjs" */

/** @param {{verdict: string, winner?: string | null}} results */
export const verdictLine = ({ verdict, winner = null }) => `**Verdict: ${verdict}${winner === null ? "" : ` ${text(winner)}`}**`;

/**
 * @param {Experiment} record
 * @param {VerdictResults} results
 */
export function* verdictFigures({ plan, arms, cells, checks }, results) {
  const { main, confirm, challengers } = results;
  yield verdictLine(results);
  for (const { arm, against, verdict, time, memory, p99 } of [...main.judgements, ...main.playoffs, ...(confirm?.judgements ?? [])]) {
    yield row(text(arm), text(against), verdict, spread(change, time), spread(change, memory), change(p99));
  }
  yield row(main.blocks, percent(plan.margin_ppm), percent(plan.worst_loss_ppm), spread(change, main.twin));
  for (const { arm, break_even: headline } of challengers) {
    if (headline === null) continue;
    const range = headline.units ? `${count(headline.least)} to ${count(headline.most)}` : "none";
    yield row(text(arm), even(headline), text(plan.unit), `${headline.cells} of ${headline.of}`, range);
  }
  for (const [i, { time, predicted, observed }] of results.checks.entries()) {
    const { arm, cell } = checks[i];
    yield row(text(arms[arm].name), text(cell.workload), count(cell.units), spread(change, time), predicted, observed);
  }
  for (const challenger of challengers) {
    for (const [i, { verdict, incumbent_ns, time, break_even }] of challenger.cells.entries()) {
      const names = [challenger.arm, cells[i].workload, cells[i].size].map(text);
      const trade = break_even ? [ms(break_even.cost.estimate), ms(break_even.saving.estimate)] : ["none", "none"];
      yield row(...names, verdict, ms(incumbent_ns), spread(change, time), ...trade, even(break_even));
    }
  }
}

/**
 * @param {Experiment} record
 * @param {StandingsResults} results
 */
export function* standingsFigures({ cells }, results) {
  yield verdictLine(results);
  for (const each of results.standings) {
    yield row(text(each.group), each.class, text(each.peer), each.cells, spread(times, each.speed), times(each.memory.estimate));
  }
  for (const i of results.worst) {
    const { best, time } = results.cells[i];
    yield row(...[cells[i].group, cells[i].workload, cells[i].size, best].map(text), spread(times, time));
  }
  for (const [i, cell] of results.cells.entries()) {
    const totals = cell.total_ns.map((total) => (total === null ? "absent" : ms(total)));
    yield row(text(cells[i].workload), text(cells[i].size), cell.class, ...totals);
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
