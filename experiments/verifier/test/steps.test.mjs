// Each step against damage to a record of format 1. What format 2 adds is in format-2.test.mjs.

import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { casesOf, json, lines, replace } from "./cases.mjs";
import { FIXTURES } from "./copy.mjs";

const expect = casesOf("format-1");

const stale = (change) => (copy) => copy.json(change);
const prefix = (text) => (copy) => copy.replace("record.json", "{", `{${text},`);
const link = (name) => (copy) => symlinkSync(join(FIXTURES, "format-1/gate", name), copy.remove(name).path(name));
const nested = (depth) => `"deep":${"[".repeat(depth)}${"]".repeat(depth)}`;

expect("PASS-PARTIAL", [
  ["other white space", null, (copy) => copy.replace("record.json", /\n/g, "\r\n\t")],
  ["a repeated key, of which the last counts", null, prefix('"format":2')],
  ["keys that the contract does not list", null, json((r) => (r.extra = r.plan.extra = r.board.arms[2].extra = 1))],
  ["format 2's keys", null, json((r) => (r.tries = r.held_out = r.searches = r.break_even = r.plan.metric = r.plan.niche = 1))],
  ["a null left out", null, json((r) => delete r.fault)],
  ["an absent arm listed twice", null, json((r) => r.cells.forEach(({ absent }) => absent.push(...absent))), "peers"],
  ["32 levels", null, (copy) => prefix(nested(31))(copy).newId()],
  ["a file that is not listed", null, (copy) => writeFileSync(copy.path("notes.md"), "")],
  ["other prose", null, replace("report.md", "### Terms", "### Conditions")],
]);

// Step 1
expect("NOT-EVALUABLE", [
  ["no record.json", /cannot be read/, (copy) => copy.remove("record.json")],
  ["record.json is a link", /not a regular file/, link("record.json")],
  ["an array", /not an object/, (copy) => copy.edit("record.json", () => "[]")],
  ["not JSON", /not JSON/, prefix("")],
  ["an unfinished string", /inside a string/, (copy) => copy.edit("record.json", () => '{"a\\"')],
  ["a byte order mark", /byte order mark/, (copy) => copy.replace("record.json", /^/, "\xef\xbb\xbf")],
  ["invalid UTF-8", /UTF-8/, prefix('"a":"\xff"')],
  ...["1.0", "1e0", "-0", "01", "9007199254740992", "-9007199254740992"].map((n) => [n, /plain integer/, prefix(`"a":${n}`)]),
  ["an unpaired surrogate", /surrogate/, prefix('"a":"\\ud800"')],
  ["a key that is not ASCII", /ASCII/, prefix('"\\u00e9":1')],
  ["33 levels", /deep/, prefix(nested(32))],
  ["a newer format", /format 3/, stale((r) => (r.format = 3))],
  ["no id", /^id/, stale((r) => delete r.id)],
  ["a path outside the folder", /allowed name/, stale((r) => (r.files["../a.md"] = ""))],
  ["a name that ends in a line feed", /allowed name/, stale((r) => (r.files["a.md\n"] = ""))],
  ["too many files", /32 files/, stale((r) => [...Array(32).keys()].forEach((i) => (r.files[`${i}.md`] = "")))],
  ["no report listed", /report.md/, stale((r) => delete r.files["report.md"])],
]);

// Step 2
expect("TAMPERED", [
  ["a moved margin", /its id/, stale((r) => r.plan.margin_ppm++)],
  ["an unknown rule", /its id/, stale((r) => (r.rule = "verdict-2"))],
  ["a key named __proto__", /its id/, prefix('"__proto__":1')],
  ["a changed sample", /samples.csv/, (copy) => copy.replace("samples.csv", /\n$/, "0\n")],
  ["a changed plot beside a missing file", /ratios.svg/, (copy) => copy.remove("decode.csv").replace("ratios.svg", /$/, " ")],
]);

// Step 3
expect("NOT-EVALUABLE", [
  ["a missing plot", /ratios.svg cannot be read/, (copy) => copy.remove("ratios.svg")],
  ["a link to the right bytes", /not a regular file/, link("samples.csv")],
  ["a folder for a file", /not a regular file/, (copy) => mkdirSync(copy.remove("report.md").path("report.md"))],
  ["a file that is too large", /16 MiB/, (copy) => truncateSync(copy.path("ratios.svg"), 2 ** 24 + 1)],
  ["format 2's rule", /verdict-2/, json((r) => (r.rule = "verdict-2"))],
  ["the other kind's rule", /kind/, json((r) => (r.kind = "peers"))],
  ["a negative count", /seed/, json((r) => (r.seed = -1))],
  ["a gate that is not a string", /gates/, json((r) => (r.arms[0].gates.a = 1))],
  ["no cells", /cells/, json((r) => (r.cells = []))],
  ["two arms of one name", /same name/, json((r) => (r.arms[1].name = r.arms[0].name))],
  ["a margin of the whole time", /margin/, json((r) => (r.plan.margin_ppm = 1e6))],
  ["an odd last look", /last_look/, json((r) => (r.plan.last_look = 13))],
  ["a last look of format 2's", /last_look/, json((r) => (r.plan.last_look = 96))],
  ["a stage of format 2's", /line 2 /, replace("samples.csv", "main", "search")],
  ["a missing tally", /tally/, json((r) => r.board.arms.pop())],
  ["too few decode pairs", /decode_pairs/, json((r) => (r.decode_pairs = 47))],
  ["decode pairs without phases", /phases/, json((r) => (r.plan.phases = false))],
  ["decode pairs without their file", /decode.csv/, json((r) => delete r.files["decode.csv"])],
  ["no challenger", /3 arms/, json((r) => r.arms.pop()), "compare"],
  ["an absent challenger", /absent/, json((r) => r.cells[0].absent.push(2))],
  ["a check of the twin", /challenger/, json((r) => (r.checks[0].arm = 1))],
  ["a check without units", /units/, json((r) => delete r.checks[0].cell.units)],
  ["an absent subject", /absent/, json((r) => r.cells[0].absent.push(0)), "peers"],
  ["every peer absent", /no peer/, json((r) => r.cells[0].absent.push(1, 2, 3)), "peers"],
  ["a check among peers", /checks/, json((r) => r.checks.push({ arm: 1, cell: r.cells[0] })), "peers"],
  ["CRLF in the samples", /header/, replace("samples.csv", /\n/g, "\r\n")],
  ["no last line feed", /line feed/, replace("samples.csv", /\n$/, "")],
  ["a leading zero", /line 2 /, replace("samples.csv", "main,0", "main,00")],
  ["16 digits", /line 2 /, replace("samples.csv", "main,0", `main,${10 ** 15}`)],
  ["an extra decode field", /decode.csv/, replace("decode.csv", /\n$/, ",1\n")],
]);

// Step 4
expect("FAIL", [
  ["another seed", /samples.csv/, json((r) => r.seed++)],
  ["a dropped row", /is missing/, lines("samples.csv", (rows) => rows.pop())],
  ["an extra row", /no more rows/, lines("samples.csv", (rows) => rows.push(rows.at(-1)))],
  ["swapped rows", /line 2 /, lines("samples.csv", (rows) => rows.splice(1, 2, rows[2], rows[1]))],
  ["an arm out of range", /line 2 /, replace("samples.csv", /main,0,\d/, "main,0,99")],
  ["peers without a block", /is missing/, lines("samples.csv", (rows) => rows.splice(1)), "peers"],
  ["a dropped decode pair", /decode.csv/, lines("decode.csv", (rows) => rows.pop())],
  ["swapped decode pairs", /out of order/, lines("decode.csv", (rows) => rows.splice(1, 2, rows[2], rows[1]))],
  ["a fault with rows", /no more rows/, replace("samples.csv", /$/, "main,0,0,0,1,1,1,1,1,1,1\n"), "fault"],
  ["a fault with a check", /fault/, json((r) => r.checks.push({ arm: 2, cell: { ...r.cells[0], units: 1 } })), "fault"],
  ["a check with no break-even", /finite/, json((r) => r.cells.forEach((cell) => (cell.units = null)))],
  ["changed samples", /^results/, replace("samples.csv", /^(main,\d+,1,\d+,)\d+/gm, "$10")],
  ["a forged winner", /results.winner/, json((r) => (r.results.winner = "eager"))],
  ["a forged board", /results.verdict/, json((r) => (r.board = "not checked")), "board-changed"],
  ["a forged standing", /speed.low/, json((r) => r.results.standings[0].speed.low++), "peers"],
  ["no results", /results is missing/, json((r) => delete r.results)],
  ["a null left out of the results", /results.confirm/, json((r) => delete r.results.confirm)],
  ["an extra key in the results", /constructor/, json((r) => (r.results.constructor = null))],
  ["an extra entry in the results", /entries/, json((r) => r.results.checks.push(null))],
  ["a forged verdict line", /figure line 1 /, replace("report.md", "accept lazy", "accept eager")],
  ["a forged figure", /figure line 2 /, replace("report.md", "% (", "1% (")],
  ["an extra figure line", /too many/, replace("report.md", /$/, "| 1 |\n")],
  ["a report that is not UTF-8", /UTF-8/, replace("report.md", /$/, "\xff")],
]);
