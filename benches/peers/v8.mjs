// V8 at its defaults behind Breakeven's command line. Starting Node and its WASI is not timed.

import { readFileSync, writeFileSync } from "node:fs";

// Importing `node:process` would make the standard streams non-blocking, and fail the guest's writes.
const { process } = globalThis;

const EXIT_TRAP = 134;
const EXIT_USAGE = 2;

const [verb, ...args] = process.argv.slice(2);
let timingsPath;
/** @type {Record<string, string>} */
const preopens = {};
while (["--timings", "--dir"].includes(args[0]) && args.length > 1) {
  const [option, value] = args.splice(0, 2);
  const [host, guest = host] = value.split("::");
  if (option === "--dir") preopens[guest] = host;
  else timingsPath = value;
}
const [modulePath] = args;
if (!["run", "validate"].includes(verb) || !modulePath || modulePath.startsWith("--")) {
  process.stderr.write("usage: run|validate [--timings FILE] [--dir HOST[::GUEST]]... MODULE [ARGS]...\n");
  process.exit(EXIT_USAGE);
}

// Node announces on stderr that its WASI is experimental.
process.removeAllListeners("warning");
const { WASI } = await import("node:wasi");
const wasi = new WASI({ version: "preview1", args, preopens, returnOnExit: true });
// Importing Node's native functions directly has V8 compile a wrapper for each, which adds
// milliseconds to instantiating. Plain JavaScript functions cost it nothing.
const calls = Object.entries(wasi.wasiImport).map(([name, call]) => [
  name,
  (/** @type {unknown[]} */ ...parameters) => call(...parameters),
]);
const imports = { wasi_snapshot_preview1: Object.fromEntries(calls) };
const bytes = readFileSync(modulePath);
const now = process.hrtime.bigint;

// Node's own first-use costs are paid here, by an empty command.
const memory = new WebAssembly.Memory({ initial: 0 });
new WASI({ version: "preview1" }).start({ exports: { memory, _start() {} } });

const start = now();
const module = new WebAssembly.Module(bytes);
const decoded = now();
let [instantiated, ended] = [decoded, decoded];
let status = 0;
if (verb === "run") {
  const instance = new WebAssembly.Instance(module, imports);
  instantiated = now();
  try {
    status = wasi.start(instance);
  } catch (trap) {
    process.stderr.write(`trap: ${trap}\n`);
    status = EXIT_TRAP;
  }
  ended = now();
}

if (timingsPath) {
  const timings = {
    decode_ns: Number(decoded - start),
    instantiate_ns: Number(instantiated - decoded),
    execute_ns: Number(ended - instantiated),
    deferred_ns: 0,
  };
  writeFileSync(timingsPath, `${JSON.stringify(timings)}\n`);
}
process.exit(status);
