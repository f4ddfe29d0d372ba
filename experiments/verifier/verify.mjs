// The portable verifier's command line. It is written from docs/lab/record-format.md alone, and whoever
// changes it should not look at the lab's code: the two are worth having only while independent.

import process from "node:process";
import { folderOf } from "./lib/folder.mjs";
import { verify } from "./lib/steps.mjs";
import { EXIT, render } from "./lib/verdict.mjs";

const USAGE = `Usage: node verify.mjs RECORD

Checks that a record's conclusions follow from its samples. RECORD is its folder, or the record.json in it.
Exits 0 for PASS-PARTIAL, 2 for FAIL, 3 for NOT-EVALUABLE, 4 for TAMPERED and 64 for a usage error.
`;
const EXIT_USAGE = 64;

const args = process.argv.slice(2);
if (args.length === 1 && ["-h", "--help"].includes(args[0])) {
  process.stdout.write(USAGE);
} else if (args.length !== 1 || args[0] === "" || args[0].startsWith("-")) {
  process.stderr.write(USAGE);
  process.exitCode = EXIT_USAGE;
} else {
  const outcome = verify(folderOf(args[0]));
  process.exitCode = EXIT[outcome.verdict];
  // A reader such as `head` may close the pipe early; the exit status still carries the verdict.
  process.stdout.on("error", () => {});
  process.stdout.write(render(outcome));
}
