import assert from "node:assert/strict";
import { differingKeys } from "../../../shared/features/common/mirror-comparison";
import { isChosen } from "../../../shared/features/reflect/annotations";

describe("the comparison of a mirror with its source", () => {
  const source = { "ca.crt": "authority", "tls.key": "private", empty: "" };

  for (const [title, mirror, chosen, expected] of [
    ["nothing in an exact copy", source, undefined, []],
    ["a changed value", { ...source, "ca.crt": "other" }, undefined, ["ca.crt"]],
    ["a missing key, even if its value is empty", { "ca.crt": "authority" }, undefined, ["tls.key", "empty"]],
    ["a key that the source lacks", { ...source, extra: "" }, undefined, ["extra"]],
    ["nothing in a copy of the chosen keys", { "ca.crt": "authority" }, ["*.crt"], []],
    ["a copy of a key that is not chosen", source, ["*.crt", "empty"], ["tls.key"]],
  ]) {
    it(`finds ${title}`, () => {
      const [from, to] = [source, mirror].map((data) => new Map(Object.entries(data)));
      assert.deepEqual(
        differingKeys(from, to, (key) => isChosen(chosen, key)),
        expected,
      );
    });
  }
});
