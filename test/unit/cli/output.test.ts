import assert from "node:assert/strict";
import { WriteStream } from "node:tty";
import { stripVTControlCharacters } from "node:util";
import { parse, parseAllDocuments } from "yaml";
import { Output } from "../../../agent/cli/common/output";

function printed(format, results, env?) {
  let text = "";
  // Node's own rule for a terminal, given this environment.
  const hasColors = env && (() => WriteStream.prototype.hasColors(env));
  const stream = { write: (more) => (text += more), hasColors };
  const output = new Output({ stdout: stream, stderr: stream }, format);
  for (const [json, lines] of results) output.result(json, lines);
  return text;
}

describe("the CLI's output", () => {
  const lines = [
    "error    reload  Secret a/error  error  ",
    "  [in-sync] Secret a/b",
    "a.yaml:3: warning: no",
  ];
  const TERMINAL = { TERM: "xterm-256color" };

  it("colors only the state, and only on a terminal that allows it", () => {
    const plain = `${lines.join("\n")}\n`;
    const colored = printed("text", [[{}, lines]], TERMINAL);
    assert.deepEqual(
      colored.split("\u001b[").filter((_, index) => index % 2),
      ["31merror", "32min-sync", "33mwarning"],
    );
    assert.equal(stripVTControlCharacters(colored), plain);
    assert.equal(printed("text", [[{}, lines]], { ...TERMINAL, NO_COLOR: "1" }), plain);
    assert.equal(printed("text", [[{}, lines]]), plain);
    assert.equal(printed("json", [[lines, lines]], TERMINAL), printed("json", [[lines, lines]]));
  });

  it("keeps the meaning of any text in YAML, and sends no control character", () => {
    const data = {
      "on\u202e": ["no", "0755", "1e3", "2026-01-01", "a\u001b[2J\u009b\r\nb\u2028", " x: y #", "a\tb"],
    };
    const text = printed("yaml", [[data, []]]);
    for (const version of ["1.1", "1.2"]) assert.deepEqual(parse(text, { version }), data);
    assert.doesNotMatch(text.replaceAll("\n", ""), /[\p{Cc}\u202e\u2028]/u);
  });

  it("separates the reports of a watch as YAML documents", () => {
    const text = printed("yaml", [
      [{ n: 1 }, []],
      [{ n: 2 }, []],
    ]);
    assert.deepEqual(
      parseAllDocuments(text).map((document) => document.toJS()),
      [{ n: 1 }, { n: 2 }],
    );
  });
});
