import assert from "node:assert/strict";
import { test } from "node:test";
import { Copy, NAMES } from "./copy.mjs";

const ROUNDS = 20;
const ODD_VALUES = [null, true, "", "x", -1, 0, 1, 2, 24, Number.MAX_SAFE_INTEGER, [], [0], {}];
const ODD_FIELDS = ["0", "1", "999999999999999"];

/** Gives seeded choices from a list or a string. */
function chooser(seed) {
  return (items) => {
    seed = (seed * 48271) % 2147483647;
    return items[seed % items.length];
  };
}

function places(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...places(value[key])]);
}

function damageBytes(text, choose) {
  const at = choose([...Array(text.length).keys()]);
  return text.slice(0, at) + choose('\0\n",-09[{\\\xff') + choose(["", text.slice(at), text.slice(at + 1)]);
}

function eachFixture(title, verdicts, damage) {
  for (const [index, name] of NAMES.entries()) {
    test(`${name}: ${title}`, () => {
      const choose = chooser(index + 1);
      for (let round = 0; round < ROUNDS; round++) {
        const { verdict, cause } = damage(new Copy(name), choose).verify();
        assert.ok(verdicts.includes(verdict), `round ${round}: ${verdict}: ${cause}`);
      }
    });
  }
}

for (const name of NAMES) {
  test(`${name}: passes undamaged`, () => assert.deepEqual(new Copy(name).verify(), { verdict: "PASS-PARTIAL", cause: null }));
}

const SEALED = ["PASS-PARTIAL", "FAIL", "NOT-EVALUABLE"];

eachFixture("damaged bytes in record.json get a verdict", ["PASS-PARTIAL", "NOT-EVALUABLE", "TAMPERED"], (copy, choose) =>
  copy.edit("record.json", (text) => damageBytes(text, choose)),
);

eachFixture("damaged bytes under new hashes get a verdict", SEALED, (copy, choose) =>
  copy.edit(choose(["samples.csv", "report.md"]), (text) => damageBytes(text, choose)).reseal(),
);

eachFixture("odd values under a new id get a verdict", SEALED, (copy, choose) =>
  copy
    .json((record) => {
      const unread = [record.files, record.results, record.context].flatMap(places).map(([parent]) => parent);
      const [parent, key] = choose(places(record).filter(([each]) => !unread.includes(each)));
      parent[key] = choose(ODD_VALUES);
    })
    .newId(),
);

eachFixture("extreme samples are evaluated", ["PASS-PARTIAL", "FAIL"], (copy, choose) =>
  copy.replace("samples.csv", /(?<=^(?:\w+,){4,})\d+/gm, (field) => choose([field, ...ODD_FIELDS])).reseal(),
);
