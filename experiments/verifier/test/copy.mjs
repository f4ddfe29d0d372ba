// Copies of the fixture records, to edit and verify.

import { cpSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { URL, fileURLToPath } from "node:url";
import { idOf, sha256 } from "../lib/json.mjs";
import { verify } from "../lib/steps.mjs";

export const FIXTURES = fileURLToPath(new URL("../../tests/fixtures/records", import.meta.url));
export const NAMES = readdirSync(FIXTURES).flatMap((format) => readdirSync(join(FIXTURES, format)).map((name) => `${format}/${name}`));

const scratch = mkdtempSync(join(tmpdir(), "vérifier tests "));
after(() => rmSync(scratch, { recursive: true }));

export class Copy {
  constructor(fixture) {
    this.folder = mkdtempSync(join(scratch, "record"));
    cpSync(join(FIXTURES, fixture), this.folder, { recursive: true });
  }

  path(name) {
    return join(this.folder, name);
  }

  /** Edits a file as Latin-1, so that each character is one byte. */
  edit(name, change) {
    writeFileSync(this.path(name), change(readFileSync(this.path(name), "latin1")), "latin1");
    return this;
  }

  replace(name, from, to) {
    return this.edit(name, (text) => text.replace(from, to));
  }

  lines(name, change) {
    return this.edit(name, (text) => {
      const lines = text.split("\n").slice(0, -1);
      change(lines);
      return `${lines.join("\n")}\n`;
    });
  }

  json(change) {
    const record = JSON.parse(readFileSync(this.path("record.json"), "utf8"));
    change(record);
    writeFileSync(this.path("record.json"), JSON.stringify(record));
    return this;
  }

  remove(name) {
    rmSync(this.path(name));
    return this;
  }

  newId() {
    return this.json((record) => (record.id = idOf(record)));
  }

  reseal() {
    return this.json(({ files }) => {
      for (const name of Object.keys(files)) files[name] = sha256(readFileSync(this.path(name)));
    }).newId();
  }

  verify() {
    return verify(this.folder);
  }
}
