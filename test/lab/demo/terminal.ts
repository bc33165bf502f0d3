import { setInterval } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { describeRef } from "../../../shared/kube/objects";
import { listOf, messageOf } from "../../../shared/util/text";
import type { Agent } from "../agent";

const CTRL_C = "\u0003";
const CTRL_D = "\u0004";

export function say(text: string) {
  console.log(`${new Date().toTimeString().slice(0, 8)}  ${stripVTControlCharacters(text)}`);
}

/** Runs a staging when its key is pressed. With no terminal, the keys are read from standard input. */
export function offerKeys(stagings) {
  const menu = stagings.map(({ key, title }) => `  ${key}  ${title}`);
  const help = ["Press a key here to stage a problem:", "", ...menu, "  q  Stop everything (or Ctrl-C)", ""];
  console.log(help.join("\n"));

  const running = new Set();
  const press = async (key: string) => {
    if (["q", CTRL_C, CTRL_D].includes(key)) process.exit(0);
    if (key === "?" || key === "h") console.log(help.join("\n"));
    const staging = stagings.find((one) => one.key === key);
    if (!staging || running.has(staging)) return;
    running.add(staging);
    try {
      await staging.run();
    } catch (error) {
      say(`That did not go as planned: ${messageOf(error)}`);
    }
    running.delete(staging);
  };

  if (process.stdin.isTTY) process.stdin.setRawMode(true);
  // An input that is closed or unreadable only means that there are no keys.
  process.stdin.setEncoding("utf8").on("error", () => {});
  process.stdin.on("data", (keys: string) => {
    // An arrow or a function key arrives as an escape sequence, which may hold digits.
    for (const key of stripVTControlCharacters(keys)) void press(key);
  });
}

/** Prints what the agent reports, whenever that changes, for as long as the process runs. `quiet` lists namespaces to leave out. */
export async function narrateFindings({ history }: Agent, quiet: readonly string[]) {
  const told = new Map<string, string>();
  const isNews = (id: string, line: string) => told.get(id) !== line && told.set(id, line);

  for await (const _tick of setInterval(250)) {
    const watchers = history.watchers.splice(0).filter(({ id, state }) => {
      const isFirst = !told.has(id);
      return state !== "listing" && isNews(id, state) && !isFirst;
    });
    for (const [state, group] of groupByState(watchers)) say(`Watchers ${state}: ${listOf(group)}`);

    const latest = new Map(history.findings.splice(0).map((finding) => [finding.id, finding]));
    for (const { id, object, parent, state, reason, summary } of latest.values()) {
      if (quiet.includes(object.namespace)) continue;
      const line = `${describeRef(object)}: ${summary} (${state})`;
      // Two reasons can have the same words.
      if (!parent && isNews(id, `${state} ${reason}`) && isNews(`words ${id}`, line)) say(line);
    }
  }
}

function groupByState(watchers) {
  const groups = new Map<string, string[]>();
  for (const { state, resource } of watchers) groups.set(state, [...(groups.get(state) ?? []), resource]);
  return groups;
}
