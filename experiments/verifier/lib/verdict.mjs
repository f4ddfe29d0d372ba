// The verifier's own verdicts: how a step gives one, and how it is printed.

export const EXIT = { "PASS-PARTIAL": 0, FAIL: 2, "NOT-EVALUABLE": 3, TAMPERED: 4 };

/** @typedef {{verdict: keyof typeof EXIT, cause: string | null}} Outcome */

const NOT_CHECKED = [
  "not checked: workloads (running each cell again needs the engine)",
  "not checked: board (running the spec suite needs the engine)",
];
const LONGEST_QUOTE = 300;

/** Thrown by the first step that finds something wrong. */
export class Refusal extends Error {
  /**
   * @param {Outcome["verdict"]} verdict
   * @param {string} cause
   */
  constructor(verdict, cause) {
    super(cause);
    this.verdict = verdict;
  }
}

/** @param {string} cause */
export const notEvaluable = (cause) => new Refusal("NOT-EVALUABLE", cause);

/**
 * Refuses a record that cannot be evaluated unless something holds.
 * @param {boolean} holds
 * @param {string} otherwise
 */
export function demand(holds, otherwise) {
  if (!holds) throw notEvaluable(otherwise);
}

/** @param {string} cause */
export const tampered = (cause) => new Refusal("TAMPERED", cause);

/** @param {string} cause */
export const failed = (cause) => new Refusal("FAIL", cause);

/**
 * A value from the record, short enough for a message.
 * @param {unknown} value
 */
export function quote(value) {
  const text = JSON.stringify(value) ?? "missing";
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}

/**
 * A cause may quote the record, which must not be able to add a line or steer the terminal.
 * @param {Outcome} outcome
 */
export function render({ verdict, cause }) {
  const causes = cause === null ? [] : [cause.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, " ")];
  return [verdict, ...causes, ...NOT_CHECKED, ""].join("\n");
}
