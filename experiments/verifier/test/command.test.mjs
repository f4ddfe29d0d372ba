import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { renameSync, symlinkSync } from "node:fs";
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
    const { status, stdout } = run(prepare(new Copy("format-1/gate")));
    assert.equal(status, exit);
    assert.match(stdout, new RegExp(`^${head}\n${NOT_CHECKED}$`));
  });
}

test("the path of record.json stands for its folder", () => {
  const copy = new Copy("format-1/gate");
  assert.equal(run(copy.path("record.json")).status, 0);
  assert.equal(spawnSync(execPath, [SCRIPT, "record.json"], { cwd: copy.folder }).status, 0);
  assert.equal(run(copy.json((r) => r.seed++).path("record.json")).status, 4);
});

test("no other file stands for its folder", () => {
  assert.equal(run(new Copy("format-1/gate").path("report.md")).status, 3);
});

test("a folder named record.json is a folder", () => {
  const folder = new Copy("format-1/fault").remove("record.json").path("record.json");
  renameSync(new Copy("format-1/gate").folder, folder);
  assert.equal(run(folder).status, 0);
});

test("a link named record.json is not readable when given by its path", () => {
  const link = new Copy("format-1/gate").remove("record.json").path("record.json");
  symlinkSync(new Copy("format-1/gate").path("record.json"), link);
  assert.match(run(link).stdout, /^NOT-EVALUABLE\nrecord.json is not a regular file/);
});

test("a usage error exits 64 and gives no verdict", () => {
  for (const args of [[], [""], ["a", "b"], ["--no-engine"]]) {
    const { status, stdout, stderr } = run(...args);
    assert.deepEqual([status, stdout], [64, ""]);
    assert.match(stderr, /^Usage/);
  }
});
