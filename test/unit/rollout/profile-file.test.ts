import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadProfiles } from "../../../agent/rollout/profile-file";
import { temporaryDirectory } from "../../lab/processes";

describe("the text of a profile file", () => {
  const TEXT = "# café\n- apiVersion: example.io/v1\n  kind: Cache\n";
  const forms = {
    "big-endian UTF-16": Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16(),
    "Latin-1": Buffer.from(TEXT, "latin1"),
    "lines that end in a lone carriage return": TEXT.replaceAll("\n", "\r"),
  };
  for (const [name, content] of Object.entries(forms)) {
    it(`is read from ${name}`, () => {
      const path = join(temporaryDirectory("profiles"), "profiles.yaml");
      writeFileSync(path, content);
      assert.equal(loadProfiles(path).at(-1).kind, "Cache");
    });
  }
});
