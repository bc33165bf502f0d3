import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { cacheDirectory, PROJECT_ROOT } from "./paths";
import { Child, removeAtExit } from "./processes";

/** A version that users have. What it stored, and what was written against it, must keep working. */
export class Release {
  constructor(
    readonly version: string,
    readonly commit: string,
  ) {}

  /** False in a shallow clone or an unpacked archive, where only the recordings can be tested. */
  get isInHistory() {
    return (
      spawnSync("git", ["cat-file", "-e", `${this.commit}^{commit}`], { cwd: PROJECT_ROOT }).status === 0
    );
  }

  recordingPath(name: string) {
    return join(PROJECT_ROOT, "test/fixtures", this.version, `${name}.json`);
  }

  recording(name: string) {
    return JSON.parse(readFileSync(this.recordingPath(name), "utf8"));
  }

  /** Gives a folder with the release's source and its `dist/`, built once with its own dependencies. */
  async build() {
    const folder = join(cacheDirectory(), `release-${this.commit}`);
    if (existsSync(folder)) return folder;

    mkdirSync(cacheDirectory(), { recursive: true });
    const cwd = removeAtExit(mkdtempSync(`${folder}.`));
    const archive = join(cwd, "source.tar");
    await new Child("git", ["archive", `--output=${archive}`, this.commit], {
      cwd: PROJECT_ROOT,
    }).succeeded();
    await new Child("tar", ["-xf", archive], { cwd }).succeeded();
    // Under `npm test`, npm's variables would point this install at the project.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/prefix$/.test(name)));
    await new Child("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit"], {
      cwd,
      env,
    }).succeeded();
    await new Child(process.execPath, ["scripts/build.mjs"], { cwd }).succeeded();
    try {
      renameSync(cwd, folder);
    } catch (error) {
      // Another test process may have finished first.
      if (!existsSync(folder)) throw error;
    }
    return folder;
  }
}

export const RELEASE_0_1_0 = new Release("0.1.0", "6e9de3771c69898dd6bba2587457ba515181d3ce");
