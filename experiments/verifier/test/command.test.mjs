import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { execPath } from "node:process";
import { test } from "node:test";
import { URL, fileURLToPath } from "node:url";
import { Copy } from "./copy.mjs";

const SCRIPT = fileURLToPath(new URL("../verify.mjs", import.meta.url));
const NOT_CHECKED = "not checked: workloads.*\nnot checked: board.*\n";

const run = (...args) => spawnSync(execPath, [SCRIPT, ...args], { encoding: "utf8" });

for (const [head, exit, prepare] of [
  ["PASS-PARTIAL", 0, (copy) => copy.folder],
  ["FAIL\nresults.*", 2, (copy) => copy.json((r) => (r.results = null)).newId().folder],
  ["NOT-EVALUABLE\nrecord.json.*", 3, (copy) => copy.path("no\nsuch folder")],
  ["TAMPERED\nrecord.json.*", 4, (copy) => copy.json((r) => r.seed++).folder],
]) {
  test(`exit ${exit} comes with the verdict, its cause and what was not checked`, () => {
    const { status, stdout } = run(prepare(new Copy("gate")));
    assert.equal(status, exit);
    assert.match(stdout, new RegExp(`^${head}\n${NOT_CHECKED}$`));
  });
}

test("a usage error exits 64 and gives no verdict", () => {
  for (const args of [[], [""], ["a", "b"], ["--no-engine"]]) {
    const { status, stdout, stderr } = run(...args);
    assert.deepEqual([status, stdout], [64, ""]);
    assert.match(stderr, /^Usage/);
  }
});
