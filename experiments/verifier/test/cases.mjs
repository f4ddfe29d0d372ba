// Tables of edits to a fixture, each with the verdict that it must get.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Copy } from "./copy.mjs";

/** Each case is a name, what the cause must say, an edit, and the fixture if it is not `gate`. */
export const casesOf = (format) => (verdict, cases) => {
  for (const [name, cause, edit, fixture = "gate"] of cases) {
    test(`${verdict}: ${name}`, () => {
      const copy = new Copy(`${format}/${fixture}`);
      edit(copy);
      const outcome = copy.verify();
      assert.equal(outcome.verdict, verdict, outcome.cause);
      if (cause) assert.match(outcome.cause, cause);
    });
  }
};

export const json = (change) => (copy) => copy.json(change).newId();
export const replace = (name, from, to) => (copy) => copy.replace(name, from, to).reseal();
export const lines = (name, change) => (copy) => copy.lines(name, change).reseal();
