import assert from "node:assert/strict";
import { importsIn, lintImports } from "../../../scripts/lint-imports";

/** Each import is `from -> to`. */
const lint = (...imports) =>
  lintImports(
    imports.map((text) => text.split(" -> ")).map(([from, to]) => ({ from, to })),
    ["reflect", "reload"],
  );

describe("the linter of imports", () => {
  it("finds imports of values, of types, over several lines and on demand", () => {
    const text = [
      'import type { A } from "./a";',
      'import {\n  b,\n  type C,\n} from "../b";',
      'export { d } from "./folder";',
      'import * as vscode from "vscode";',
      'const lazy = await import("./lazy");',
      'const message = `taken from "./nowhere";`;',
    ].join("\n");
    const found = importsIn("shared/x/file", text, new Set(["shared/x/folder/index"]));
    assert.deepEqual(
      found.map(({ to }) => to),
      ["shared/x/a", "shared/b", "shared/x/folder/index", "vscode", "shared/x/lazy"],
    );
  });

  for (const [title, ...imports] of [
    ["two folders, by different files", "shared/a/one -> shared/b/one", "shared/b/two -> shared/a/two"],
    ["three folders", "shared/a/x -> shared/b/x", "shared/b/x -> shared/c/x", "shared/c/x -> shared/a/y"],
    ["a folder and its subfolder", "shared/a/x -> shared/a/b/x", "shared/a/b/y -> shared/a/y"],
    ["two folders, by their subfolders", "shared/a/p/x -> shared/b/p/x", "shared/b/q/x -> shared/a/q/x"],
  ]) {
    it(`refuses a circle of ${title}`, () => {
      const [problem, ...more] = lint(...imports);
      assert.match(problem, /in a circle/);
      for (const one of imports) assert.ok(problem.includes(one.replace("->", "imports")), problem);
      assert.deepEqual(more, []);
    });
  }

  for (const [one, rule] of [
    ["shared/util/a -> vscode", /Only extension/],
    ["extension/main -> agent/engine/engine", /through shared/],
    ["shared/client/a -> extension/ui/icons", /through shared/],
    ["agent/engine/a -> shared/features/reload/annotations", /knows no feature/],
    ["agent/reload/a -> agent/reflect/b", /nothing of another/],
    ["shared/features/reload/a -> shared/features/reflect/lint", /nothing of another/],
    ["shared/features/reload/a -> node:fs", /no I\/O/],
    ["shared/manifests/a -> shared/kube/api/api-client", /no I\/O/],
  ]) {
    it(`refuses ${one}`, () => assert.match(lint(one).join(), rule));
  }

  it("allows what the architecture allows", () => {
    const allowed = [
      "extension/main -> vscode",
      "agent/reload/a -> shared/features/reflect/annotations",
      "agent/reload/a -> shared/features/reload/plan",
      "agent/engine/a -> shared/features/common/annotations",
      "shared/client/a -> node:fs",
      "shared/features/reload/a -> node:crypto",
    ];
    assert.deepEqual(lint(...allowed), []);
  });
});
