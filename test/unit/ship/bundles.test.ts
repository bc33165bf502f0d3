import assert from "node:assert/strict";
import { join } from "node:path";
import { build } from "esbuild";

const CHART_ONLY = /^(shared\/template\/helm\/|shared\/install\/chart\/|ajv$)/;

/** The files and packages that an entry file reaches through imports of these kinds. */
async function modulesOf(entry, kinds) {
  const { metafile } = await build({
    absWorkingDir: join(__dirname, "../../.."),
    entryPoints: [entry],
    bundle: true,
    platform: "node",
    packages: "external",
    metafile: true,
    write: false,
  });
  const found = new Set([entry]);
  for (const file of found) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? [])
      if (kinds.includes(kind)) found.add(path);
  }
  return [...found];
}

describe("the code that renders the chart", () => {
  const chartCodeIn = async (entry, ...kinds) =>
    (await modulesOf(entry, kinds)).filter((path) => CHART_ONLY.test(path));

  it("is not in the agent", async () => {
    assert.deepEqual(await chartCodeIn("agent/main.ts", "import-statement", "dynamic-import"), []);
  });

  it("is in the extension, which does not run it at its start", async () => {
    assert.deepEqual(await chartCodeIn("extension/main.ts", "import-statement"), []);
    assert.ok((await chartCodeIn("extension/main.ts", "import-statement", "dynamic-import")).includes("ajv"));
  });
});
