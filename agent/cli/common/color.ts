import { styleText } from "node:util";

const COLORS = {
  error: "red",
  blocked: "red",
  drifted: "yellow",
  stale: "yellow",
  unconfirmed: "yellow",
  warning: "yellow",
  pending: "cyan",
  "in-sync": "green",
  inactive: "dim",
  hint: "dim",
} as const;

/** A state as the first column of a table, as `[state]` in an explanation, or as a severity after `file:line:`. */
const STATE = new RegExp(`(?<=^|^ *\\[|:\\d+: )(?:${Object.keys(COLORS).join("|")})(?= {2}|\\]|: )`);

/** Colors the state that a line reports. The word stays, so color never carries a meaning alone. */
export function colorState(line: string): string {
  return line.replace(STATE, (state) => {
    const color = Object.entries(COLORS).find(([name]) => name === state)?.[1];
    return color ? styleText(color, state, { validateStream: false }) : state;
  });
}
