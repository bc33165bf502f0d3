import { truncate } from "../../shared/util/text";
import { inert } from "../ui/escape";

export interface LensCommand {
  title: string;
  tooltip?: string;
  command: string;
  arguments?: unknown[];
}

export interface Lens {
  line: number;
  command: LensCommand;
}

/** What the commands that act on a file's text are told. `line` is where the manifest or the block starts. */
export interface InFile {
  uri: string;
  line: number;
}

/** What a lens says. The text and the tooltip may come from a cluster or a file. */
export interface Verdict {
  icon: string;
  text: string;
  tooltip: string;
}

const LONGEST_TITLE = 140;

export function lensOf({ icon, text, tooltip }: Verdict, command: string, ...args: unknown[]): LensCommand {
  const title = `$(${icon}) ${inert(truncate(text, LONGEST_TITLE))}`;
  return { title, tooltip: inert(tooltip), command: `undrift.${command}`, arguments: args };
}
