import assert from "node:assert/strict";
import fc from "fast-check";
import { parseReadPath, readPath } from "../../../shared/features/trigger/language/read-path";
import { parseWritePath, writePath } from "../../../shared/features/trigger/language/write-path";
import { WorkBudget } from "../../../shared/util/interpreter/budget";
import { EvaluationError, ParseError } from "../../../shared/util/interpreter/errors";
import { parseJson, serialize } from "../../../shared/util/interpreter/json";
import { anyJson, anyKey, SEEDED } from "./helpers";

const read = (path, root) => readPath(parseReadPath(path), root, new WorkBudget());
const write = (path, root, value) => writePath(parseWritePath(path), root, value);
const escaped = (key) => key.replace(/[^a-z]/gi, "\\$&");

describe("read paths", () => {
  const root = {
    "a.b": 1,
    "@type": "note",
    nothing: null,
    labels: [
      { name: "x", size: 1, tags: ["red"] },
      { name: "y.z", size: 20, ok: true, tags: ["blue", "green"] },
    ],
    deep: [[1, [2]], [3]],
  };
  const cases = [
    ["labels.1.name", "y.z"],
    ["a\\.b", 1],
    ["@type", "note"],
    ["nothing", null],
    ["labels.2", undefined],
    ["labels.length", undefined],
    ["constructor", undefined],
    ["__proto__.toString", undefined],
    ["labels.#", 2],
    ["labels.#.name", ["x", "y.z"]],
    ["labels.#.ok", [true]],
    ["labels.#.tags.#", [1, 2]],
    ["labels.#.tags|@flatten", ["red", "blue", "green"]],
    ["labels.#.name|0", "x"],
    ['labels.#(name=="y.z").size', 20],
    ['labels.#(name == "none").size', undefined],
    ["labels.#(size>3)#.name", ["y.z"]],
    ["labels.#(size>300)#", []],
    ["labels.#(ok==true).name", "y.z"],
    ["labels.#(ok).name", "y.z"],
    ['labels.#(name%"y*").size', 20],
    ['labels.#(name!%"?").size', 20],
    ['labels.#(tags.#(=="green")).name', "y.z"],
    ["[labels.0.name,missing,labels.1.size]", ["x", 20]],
    ["[labels.#.tags,deep].@flatten.@flatten", ["red", "blue", "green", 1, [2], 3]],
    ['deep.@flatten:{"deep":true}', [1, 2, 3]],
  ];
  for (const [path, expected] of cases)
    it(`read ${path}`, () => assert.deepEqual(read(path, root), expected));

  for (const path of [
    "a.*",
    "a?",
    "a.@reverse",
    "{a,b}",
    "..0",
    "a.",
    "!true",
    "a.#(b==",
    "a.#(b==~true)",
    "[a",
    "a\\",
  ]) {
    it(`refuse ${path}`, () => assert.throws(() => parseReadPath(path), ParseError));
  }

  it("stop a path that doubles its value at each step", () => {
    const doubling = Array(50).fill("[@flatten,@flatten]").join(".");
    assert.throws(() => read(doubling, [1]), EvaluationError);
  });
});

describe("write paths", () => {
  const cases = [
    ["a.b", { a: { c: 1 } }, { a: { c: 1, b: "v" } }],
    ["a.1.b", {}, { a: [null, { b: "v" }] }],
    ["a.-1", { a: [1] }, { a: [1, "v"] }],
    ["a.:0", {}, { a: { 0: "v" } }],
    ["a.0", { a: { x: 1 } }, { a: { x: 1, 0: "v" } }],
    ["a.b", { a: "text" }, { a: { b: "v" } }],
    ["notes.example\\.com/build", {}, { notes: { "example.com/build": "v" } }],
  ];
  for (const [path, root, expected] of cases)
    it(`write ${path} in ${JSON.stringify(root)}`, () => assert.deepEqual(write(path, root, "v"), expected));

  it("refuse a huge index, and a key in a list", () => {
    assert.throws(() => write("a.99999999", {}, 1), /index above 1000/);
    assert.throws(() => write("a.b", { a: [] }, 1), /key b in a list/);
  });

  for (const path of ["a..b", "a.#.b", "a.*", "a|b", ""])
    it(`refuse "${path}"`, () => assert.throws(() => parseWritePath(path), ParseError));

  it("put any value where the same path reads it, and change nothing else", () => {
    const property = fc.property(fc.array(anyKey, { minLength: 1, maxLength: 5 }), anyJson, (keys, value) => {
      const path = keys.map(escaped).join(".");
      const root = Object.freeze({ "other key\n": 1 });
      const written = write(path, root, value);
      assert.deepEqual(read(path, written), value);
      assert.equal(written["other key\n"], 1);
      assert.deepEqual(Object.keys(Object.prototype), []);
    });
    fc.assert(property, SEEDED);
  });
});

describe("JSON", () => {
  it("keeps the digits of a long integer, and leaves strings alone", () => {
    const text =
      '{"id":12345678901234567891,"text":"12345678901234567891 \\" 12345678901234567891","real":1e+300}';
    assert.equal(serialize(parseJson(text)), text);
  });

  it("is written as it was read", () => {
    fc.assert(
      fc.property(anyJson, (value) =>
        assert.equal(serialize(parseJson(JSON.stringify(value))), JSON.stringify(value)),
      ),
      SEEDED,
    );
  });

  it("refuses deep nesting without overflowing the stack", () => {
    assert.throws(
      () => parseJson(`${"[".repeat(200_000)}${"]".repeat(200_000)}`),
      /nested more than 128 deep/,
    );
  });
});
