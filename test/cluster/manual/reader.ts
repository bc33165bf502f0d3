import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { eventually, PROJECT_ROOT, temporaryDirectory } from "../../lab";
import { FENCED_BLOCK, readPage } from "../../lab/markdown";
import { runProgram, toolPath } from "../../lab/tools";

const STEP = new RegExp(`${FENCED_BLOCK.source}|<kbd>(?<key>.)</kbd>`, "gms");

/** The reader answers yes when `install` asks. */
const UNDRIFT = `#!/bin/sh
[ "$1" != install ] || set -- "$@" --yes
exec "${process.execPath}" "${join(PROJECT_ROOT, "dist/cli.js")}" "$@"
`;

interface Reader {
  kubeconfig: string;
  press?(key: string): void;
  /** Called with each block of commands that has run. */
  ran?(commands: string): unknown;
}

/**
 * Does what a page says, in an empty folder. It presses each `<kbd>`, and runs each `sh` block, which must succeed.
 * A `text` block quotes the output of the commands before it, which are repeated until they print each of its lines.
 */
export async function follow(page: string, { kubeconfig, press, ran }: Reader) {
  const [folder, programs] = [temporaryDirectory("reader"), temporaryDirectory("bin")];
  writeFileSync(join(programs, "undrift"), UNDRIFT, { mode: 0o755 });
  const tools = [await toolPath("kubectl"), await toolPath("jq"), await toolPath("openssl")];
  const path = [programs, ...tools.map(dirname), process.env.PATH].join(":");

  async function run(commands: string, quoted = "") {
    const bash = ["bash", "-euo", "pipefail", "-c", `cd "$0"; exec 2>&1\n${commands}`, folder];
    const { code, stdout } = await runProgram("env", [`PATH=${path}`, ...bash], kubeconfig);
    assert.equal(code, 0, `${commands}exited with ${code}:\n${stdout}`);
    for (const line of quoted.split("\n").filter(Boolean)) {
      assert.ok(prints(stdout, line), `${commands}did not print "${line}":\n${stdout}`);
    }
  }

  const steps = [...readPage(page).matchAll(STEP)].map(({ groups }) => groups);
  assert.ok(
    steps.some(({ language }) => language === "sh"),
    `${page} has no command to paste.`,
  );
  for (const [index, { key, language, text }] of steps.entries()) {
    if (key) press(key);
    if (language === "text") assert.equal(steps[index - 1]?.language, "sh", `Nothing prints:\n${text}`);
    if (language !== "sh") continue;
    const next = steps[index + 1];
    if (next?.language === "text") await eventually(() => run(text, next.text), { timeout: 180_000 });
    else await run(text);
    await ran?.(text);
  }
}

/** Whether some line of the output holds the quoted one, in which `…` stands for any text. Padding does not count. */
function prints(output: string, quoted: string) {
  const words = quoted.trim().replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  return new RegExp(words.replace(/ *… */g, ".*").replace(/ +/g, " +")).test(output);
}
