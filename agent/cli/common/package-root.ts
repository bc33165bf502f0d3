import { basename, join } from "node:path";

/** The folder of `package.json`, whether this runs from `dist/` or, in a test, from its source. */
export const PACKAGE_ROOT = join(__dirname, basename(__dirname) === "dist" ? ".." : "../../..");
