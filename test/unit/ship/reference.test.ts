import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PAGES } from "../../../scripts/reference";
import { PROJECT_ROOT } from "../../lab/paths";

/** The formatter may pad a table, and spell a block's spaces its own way. */
const wordsOf = (text) => text.replace(/-{3,}/g, "---").replace(/\s+/g, "");

describe("the generated pages", () => {
  for (const [path, write] of Object.entries(PAGES)) {
    it(`${path} says what the code does`, () => {
      const saved = readFileSync(join(PROJECT_ROOT, path), "utf8");
      assert.ok(wordsOf(saved) === wordsOf(write()), "Run npm run reference.");
    });
  }
});
