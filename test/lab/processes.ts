import { type SpawnOptions, spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { Hopeless } from "./wait";

const groups = new Set<number>();
const directories = new Set<string>();
let reaper: ReturnType<typeof spawn> | undefined;

/**
 * A program in a process group of its own, which cannot outlive this process. With `detached: false` it stays in
 * this process's group and session, and the caller must see to its end.
 */
export class Child {
  /** What it has printed, on either stream. */
  readonly lines: string[] = [];
  /** Resolves to the exit code, or to the name of the signal that ended it. */
  readonly exited: Promise<number | string>;
  readonly name: string;
  readonly pid: number | undefined;
  outcome: number | string | undefined;
  readonly #process: ReturnType<typeof spawn>;

  constructor(command: string, args: string[], options: SpawnOptions & { onLine?(line: string): void } = {}) {
    const child = spawn(command, args, { detached: true, ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.#process = child;
    this.name = basename(command);
    this.pid = child.pid;
    if (child.pid && options.detached !== false) groups.add(child.pid);
    tellReaper();

    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.lines.push(line);
        options.onLine?.(line);
      });
    }
    child.on("error", (error) => this.lines.push(error.message));
    child.on("exit", () => endGroup(child.pid));
    this.exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        this.outcome = signal ?? code;
        resolve(this.outcome);
      });
    });
  }

  get running() {
    return this.outcome === undefined;
  }

  signal(signal: NodeJS.Signals) {
    if (groups.has(this.pid)) process.kill(this.pid, signal);
  }

  kill() {
    endGroup(this.pid);
    this.#process.kill("SIGKILL");
    return this.exited;
  }

  tail(count = 20) {
    return this.lines.slice(-count).join("\n");
  }

  /** Call this in a check that waits for the program, so that a crash ends the wait and is explained. */
  assertRunning() {
    if (!this.running) throw new Hopeless(`${this.name} ended (${this.outcome}):\n${this.tail()}`);
  }

  async succeeded() {
    if ((await this.exited) !== 0) throw new Error(`${this.name} failed (${this.outcome}):\n${this.tail()}`);
  }
}

/** A new directory that is removed when this process ends. */
export function temporaryDirectory(label: string) {
  return removeAtExit(realpathSync(mkdtempSync(join(tmpdir(), `undrift-${label}-`))));
}

export function removeAtExit(directory: string) {
  directories.add(directory);
  tellReaper();
  return directory;
}

export function keepAtExit(directory: string) {
  directories.delete(directory);
  tellReaper();
}

/** For a program that detaches itself from whoever started it, into a group of its own. */
export function endGroupAtExit(group: number) {
  groups.add(group);
  tellReaper();
}

function endGroup(group: number | undefined) {
  if (!groups.delete(group)) return;
  try {
    process.kill(-group, "SIGKILL");
  } catch {
    // Nothing was left of it.
  }
  tellReaper();
}

function tellReaper() {
  reaper ??= startReaper();
  reaper.stdin.write(`${JSON.stringify({ groups: [...groups], directories: [...directories] })}\n`);
}

function startReaper() {
  // On an orderly exit, everything is gone before the shell's prompt is back.
  process.on("exit", () => {
    for (const group of groups) endGroup(group);
    for (const directory of directories) {
      try {
        rmSync(directory, { recursive: true, force: true });
      } catch {
        // A program wrote to it while dying. The reaper tries again.
      }
    }
  });
  const child = spawn(process.execPath, [join(__dirname, "reaper.mjs")], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    // A debugger's NODE_OPTIONS would attach it to the reaper, and end it with the session.
    env: {},
  });
  child.unref();
  child.stdin.unref();
  return child;
}
