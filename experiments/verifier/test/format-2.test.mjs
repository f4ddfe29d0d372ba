// Each step against damage to what format 2 adds.

import { casesOf, json, lines, replace } from "./cases.mjs";

const expect = casesOf("format-2");

const point = (i, change) => json((r) => Object.assign(r.searches[0].points[i], change));
const plan = (change) => json((r) => Object.assign(r.plan, change));
const report = (from, to) => replace("report.md", from, to);
const withoutStage = (stage) => replace("samples.csv", new RegExp(`^${stage},.*\n`, "gm"), "");

/** Gives a column of samples.csv one value, in the rows that start so. */
const column = (name, value, start = /^main/) =>
  lines("samples.csv", (rows) => {
    const at = rows[0].split(",").indexOf(name);
    rows.forEach((row, i) => start.test(row) && (rows[i] = row.split(",").with(at, value).join(",")));
  });

expect("PASS-PARTIAL", [
  ["format 1's checks", null, json((r) => (r.checks = 1))],
  ["a null break-even left out", null, json((r) => delete r.break_even), "peers"],
  ["a point's nulls left out", null, point(1, { work: undefined, fuel: undefined, cell: undefined })],
  ["another exit status", null, column("status", 7)],
  ["another opening sentence", null, report(/^(?!\*\*|\| ).+/gm, "Prose.")],
]);

// Step 2
expect("TAMPERED", [
  ["a hidden try", /its id/, (copy) => copy.json((r) => r.tries.pop()), "holdout"],
  ["a moved break-even", /its id/, (copy) => copy.json((r) => r.break_even.estimate++)],
]);

// Step 3
expect("NOT-EVALUABLE", [
  ["format 1's rule", /verdict-1/, json((r) => (r.rule = "verdict-1"))],
  ...["tries", "held_out", "searches"].map((key) => [`no ${key}`, new RegExp(`^${key} is missing`), json((r) => delete r[key])]),
  ...["metric", "phase_names", "niche", "factors", "first_look", "slower_ppm"].map((key) => [
    `no plan.${key}`,
    new RegExp(`^plan.${key} is missing`),
    json((r) => delete r.plan[key]),
  ]),
  ["an unknown metric", /metric/, plan({ metric: "energy" })],
  ["two phase names", /phase_names/, plan({ phase_names: ["a", "b"] })],
  ["a negative tail loss", /tail_loss_ppm/, plan({ tail_loss_ppm: -1 })],
  ["an odd first look", /first_look/, plan({ first_look: 13 })],
  ["a first look after the last", /first_look is after/, plan({ first_look: 96 })],
  ["fewer decode pairs than blocks", /decode_pairs/, plan({ last_look: 96 })],
  ["a niche of no workload", /niche names "other"/, plan({ niche: ["other"] })],
  ["one factor", /2 nor 3/, plan({ factors: ["a"] }), "holdout"],
  ["factors without their arms", /9 arms/, plan({ factors: ["a", "b", "c"] }), "factors"],
  ["a try of an unknown rule", /tries\[0\].rule/, json((r) => (r.tries[0].rule = "verdict-3")), "holdout"],
  ["a try with an unknown verdict", /tries\[0\].verdict/, json((r) => (r.tries[0].verdict = "maybe")), "holdout"],
  ["a held-out workload that was tried", /held_out\[0\]/, json((r) => r.tries[1].workloads.push("pack")), "holdout"],
  ["an arm absent from a held-out cell", /held_out\[1\].absent/, json((r) => r.held_out[1].absent.push(2)), "holdout"],
  ["257 held-out cells", /held_out has 257/, json((r) => (r.held_out = Array(257).fill(r.cells[0])))],
  ["a search of the twin", /challenger/, json((r) => (r.searches[0].arm = 1))],
  ["a search of one point and a control", /two points/, json((r) => r.searches[0].points.splice(1, 20))],
  ["4,097 points", /4,096/, json((r) => (r.searches = [{ ...r.searches[0], points: Array(4097).fill(r.searches[0].points[0]) }]))],
  ["a point in no cell", /points\[0\].cell/, point(0, { cell: 2 })],
  ["a point with an odd last look", /last_look/, point(1, { last_look: 13 })],
  ["peers by instructions", /metric/, plan({ metric: "instructions" }), "peers"],
  ["standings-2 without a ranking", /ranking/, json((r) => delete r.ranking), "targets"],
  ["the subject as a rival", /not a peer/, json((r) => r.ranking.rivals.push(0)), "targets"],
  ["a target against no arm", /not an arm/, json((r) => r.ranking.targets[0].against.push(9)), "targets"],
  ["phases of a whole process", /measure/, json((r) => (r.ranking.targets[4].measure = "total")), "targets"],
  ["held-out cells among peers", /held_out/, json((r) => r.held_out.push(r.cells[0])), "peers"],
  ["a search among peers", /searches/, json((r) => r.searches.push({ arm: 1, workload: "", unit: "", points: [] })), "peers"],
  ["format 1's header", /header/, replace("samples.csv", /,user_us.*/, "")],
  ["format 1's stage", /line 2 /, replace("samples.csv", "main", "check")],
  ["a negative status", /line 2 /, column("status", -1)],
]);

// Step 4
const oneSearch = { arm: 2, workload: "", unit: "", points: Array(2).fill({ units: 1, control: false, last_look: 12 }) };
expect("FAIL", [
  ["a fault with a search", /fault/, json((r) => r.searches.push(oneSearch)), "fault"],
  ["a fault with a break-even", /^break_even/, json((r) => (r.break_even = {})), "fault"],
  ["peers with a break-even", /^break_even/, json((r) => (r.break_even = {})), "peers"],
  ["no break-even", /^break_even/, json((r) => delete r.break_even)],
  ["a model passed off as measured", /^break_even.measured/, json((r) => (r.break_even.measured = true)), "holdout"],
  ["another challenger's break-even", /^break_even/, json((r) => (r.break_even = r.results.challengers[0].break_even))],
  ["a later first look", /calls for main,12/, plan({ first_look: 24 })],
  ["an earlier last look", /no more rows/, plan({ last_look: 48 }), "niche"],
  ["a loss no longer asked about", /no more rows/, plan({ slower_ppm: [] }), "factors"],
  ["another metric", /^results/, plan({ metric: "time" }), "instructions"],
  ["a dropped niche", /samples.csv|^results/, plan({ niche: [] }), "niche"],
  ["a dropped tail guard", /samples.csv|^results/, plan({ tail_loss_ppm: null }), "factors"],
  ["swapped factors", /^results.effects\[0\].factors/, json((r) => r.plan.factors.reverse()), "factors"],
  ["a hidden try", /^results.verdict/, json((r) => r.tries.pop()), "unconfirmed"],
  ["a holdout that was not owed", /no more rows/, json((r) => (r.tries[1].verdict = "accept")), "holdout"],
  ["a holdout that did not run", /calls for holdout,0/, withoutStage("holdout"), "holdout"],
  ["a confirmation that did not run", /calls for confirm,0/, withoutStage("confirm"), "sweep"],
  ["a holdout that lost", /^results.verdict/, column("execute_ns", 10 ** 9, /^holdout,\d+,2,/), "holdout"],
  ["a search that did not run", /calls for search,0/, withoutStage("search")],
  ["a dropped point", /samples.csv/, json((r) => r.searches[0].points.splice(1, 1))],
  ["a point in another cell", /^results.searches\[0\].points\[0\]/, point(0, { cell: 0 })],
  ["a moved point", /^results/, json((r) => r.searches[1].points.forEach((each) => (each.units *= 2)))],
  ["a point given to another arm", /samples.csv/, json((r) => (r.searches[0].arm = 2))],
  ["changed user times", /^results.arms\[0\].user_ns/, column("user_us", 1)],
  ["changed instruction counts", /^results/, column("instructions", 1), "instructions"],
  ["changed tails", /^results.main.judgements\[0\].tail/, column("tail_ns", 1, /^main,\d+,2,/), "factors"],
  ["hidden swings", /^results.main.swings/, json((r) => (r.results.main.swings = 0)), "unsteady"],
  ["another best workload", /without_best.workload/, json((r) => (r.results.main.judgements[0].without_best.workload = "pack"))],
  ["a forged interaction", /^results.effects\[2\]/, json((r) => r.results.effects[2].time.high++), "factors"],
  ["a hidden crossing", /crossings has 1 entries/, json((r) => r.results.searches[0].crossings.shift()), "two-crossings"],
  ["a hidden phase", /figure line 1 /, plan({ phase_names: ["decode", "", "execute"] })],
  ["a lowered target", /outcome/, json((r) => (r.ranking.targets[5].speed_ppm = 1)), "targets"],
  ["a strong peer left out of a target", /targets/, json((r) => r.ranking.targets[1].against.pop()), "targets"],
  ["a missed target reported as met", /report.md/, report("x, missed", "x, met"), "targets"],
  ["a stopped run passed off as whole", /report.md/, report("| stopped |", "| whole |")],
  ["a forged crossing in the report", /report.md/, report("| after | 87 (", "| after | 86 (")],
  ["a forged effect in the report", /report.md/, report("| a | -", "| a | +"), "factors"],
  ["a try left out of the report", /report.md/, report(/^\| .* \| decline \| parse \|\n/m, ""), "holdout"],
]);
