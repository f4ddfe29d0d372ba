// V8 under Node, or JavaScriptCore under Bun, at its defaults behind Breakeven's command line.
// Starting the host and its WASI is not timed.

import { readFileSync, writeFileSync } from "node:fs";

// Importing `node:process` would make the standard streams non-blocking, and fail the guest's writes.
const { process } = globalThis;

const ENOSYS = 52;
const EXIT_TRAP = 134;
const EXIT_USAGE = 2;

const [verb, ...args] = process.argv.slice(2);
/** @type {string | undefined} */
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
const wasi = new WASI({ version: "preview1", args, preopens });
// Importing Node's native functions directly has V8 compile a wrapper for each, which adds
// milliseconds to instantiating. Plain JavaScript functions cost it nothing.
const calls = Object.entries(wasi.wasiImport).map(([name, call]) => [
  name,
  (/** @type {unknown[]} */ ...parameters) => call(...parameters),
]);
// Bun lacks `sock_accept`, and its `proc_exit` would end the process before the timings were written.
const imports = { wasi_snapshot_preview1: { sock_accept: () => ENOSYS, ...Object.fromEntries(calls), proc_exit: finish } };
const bytes = readFileSync(modulePath);
const now = process.hrtime.bigint;

// The host's own first-use costs are paid here, by an empty command.
const memory = new WebAssembly.Memory({ initial: 0 });
new WASI({ version: "preview1" }).start({ exports: { memory, _start() {} } });

const start = now();
const module = new WebAssembly.Module(bytes);
const decoded = now();
let instantiated = decoded;
if (verb === "run") {
  const instance = new WebAssembly.Instance(module, imports);
  instantiated = now();
  try {
    wasi.start(instance);
  } catch (trap) {
    process.stderr.write(`trap: ${trap}\n`);
    finish(EXIT_TRAP);
  }
}
finish(0);

/** @param {number} status */
function finish(status) {
  const ended = verb === "run" ? now() : decoded;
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
}
