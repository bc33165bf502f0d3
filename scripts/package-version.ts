// `npm version` runs this, to copy the new version from package.json to the other files that state it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../shared/util/version";

const FILES = [
  "agent/deploy/Chart.yaml",
  "agent/deploy/Dockerfile",
  "docs/guides/install.md",
  "docs/reference/install.md",
  "README.md",
];

/** A version in Chart.yaml, in the name of a file in `release/`, or in the tag of the image. */
const STATED_VERSION =
  /(?<=^version: |^appVersion: |undrift-|undrift-chart-|undrift:)\d+\.\d+\.\d+(-[\w.-]+?)?(?=\.tgz|\.vsix|\s)/gm;

for (const file of FILES) {
  const path = join(__dirname, "..", file);
  writeFileSync(path, readFileSync(path, "utf8").replace(STATED_VERSION, VERSION));
}
