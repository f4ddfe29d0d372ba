// The only module that touches the file system.

import { lstatSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, sep } from "node:path";

const LARGEST_FILE = 16 * 1024 * 1024;

/**
 * The folder of a record that is given by that folder or by its record.json.
 * @param {string} path
 */
export function folderOf(path) {
  if (basename(path) !== "record.json") return path;
  try {
    if (statSync(path).isDirectory()) return path;
  } catch {
    // Reading the file will say what is wrong with it.
  }
  return dirname(path);
}

/**
 * A file's bytes, or why it is not readable.
 * @param {string} folder
 * @param {string} name a plain name, already known to hold no separator
 * @returns {Buffer | string}
 */
export function readFile(folder, name) {
  // `join` would cancel a `..` against a symbolic link, and so name another folder.
  const path = folder + sep + name;
  try {
    const status = lstatSync(path);
    if (!status.isFile()) return `${name} is not a regular file`;
    if (status.size > LARGEST_FILE) return `${name} is larger than 16 MiB`;
    return readFileSync(path);
  } catch (error) {
    return `${name} cannot be read: ${/** @type {Error} */ (error).message}`;
  }
}
