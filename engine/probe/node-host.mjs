// Runs a module on Node's WASI, so that it can be probed:
//
//     breakeven probe -- node node-host.mjs {module} {dir}
import { readFileSync } from "node:fs";
import process from "node:process";
import { WASI } from "node:wasi";

const [path, dir] = process.argv.slice(2);
const wasi = new WASI({
  version: "preview1",
  args: [path],
  env: { PROBE: "1" },
  preopens: { "/": dir },
  returnOnExit: true,
});
const module = new WebAssembly.Module(readFileSync(path));
process.exitCode = wasi.start(new WebAssembly.Instance(module, { wasi_snapshot_preview1: wasi.wasiImport }));
