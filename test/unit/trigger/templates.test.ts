import assert from "node:assert/strict";
import fc from "fast-check";
import { sensorFunctions } from "../../../shared/template/functions";
import { parseTemplate } from "../../../shared/template/parse";
import { renderTemplate } from "../../../shared/template/render";
import { BudgetExceededError, WorkBudget } from "../../../shared/util/interpreter/budget";
import { EvaluationError } from "../../../shared/util/interpreter/errors";
import { anyJson, SEEDED } from "./helpers";

const INPUT = {
  name: "Ada  Lovelace",
  sha: "0123456789ab",
  ref: "refs/heads/main",
  id: 1234567,
  list: ["a", "b"],
  map: { z: 1, a: "<x>" },
  none: null,
  empty: [],
};
const run = (text, input = INPUT) => renderTemplate(parseTemplate(text), input, new WorkBudget());

describe("Go templates", () => {
  const cases = [
    ["{{ .Input.sha | substr 0 7 }}", "0123456"],
    ["{{ substr 8 -1 .Input.sha }}", "89ab"],
    ["{{ .Input.name | nospace | lower }}-", "adalovelace-"],
    ['{{ "hello wide-world it_is" | title }}', "Hello Wide-World It_is"],
    ['{{ "aGk=" | b64dec }}', "hi"],
    ['{{ .Input.ref | trimPrefix "refs/heads/" | replace "a" "$&" }}', "m$&in"],
    ['{{ splitList "/" .Input.ref | first }}', "refs"],
    ["{{ trunc 3 .Input.sha }} {{ trunc -2 .Input.sha }}", "012 ab"],
    [
      '{{ .Input.missing | default "x" }}{{ .Input.empty | default "y" }}{{ default "z" .Input.id }}',
      "xy1234567",
    ],
    ["{{ toJson .Input.map }}", '{"a":"\\u003cx\\u003e","z":1}'],
    ['{{ dig "map" "z" 0 .Input }}{{ dig "map" "q" "none" .Input }}', "1none"],
    ['{{ if contains "heads" .Input.ref }}branch{{ else }}tag{{ end }}', "branch"],
    ["{{ if eq .Input.id 1 2 }}a{{ else if gt .Input.id 5 }}b{{ else }}c{{ end }}", "b"],
    ["{{ with .Input.map }}{{ .z }}{{ $.Input.id }}{{ end }}", "11234567"],
    ["{{ range $i, $e := .Input.list }}{{ if $i }},{{ end }}{{ $e }}{{ end }}", "a,b"],
    ["{{ range $k, $v := .Input.map }}{{ $k }}{{ end }}", "az"],
    ["{{ range .Input.empty }}x{{ else }}none{{ end }}", "none"],
    ['{{ range .Input.list }}{{ if eq . "a" }}{{ continue }}{{ end }}{{ . }}{{ break }}{{ end }}', "b"],
    ['{{ $x := "a" }}{{ if true }}{{ $x = "b" }}{{ $x := "c" }}{{ end }}{{ $x }}', "b"],
    ["a \n {{- /* note */ -}} \n b {{- 1 }} {{-1}}", "ab1 -1"],
    [
      '{{ (index .Input "map").z }}{{ index .Input.list 1 }}{{ len .Input.list }}{{ slice .Input.sha 1 3 }}',
      "1b212",
    ],
    ['{{ and .Input.none .Input.none.field | not }} {{ or "" "b" }}', "true b"],
    ['{{ printf "%s-%05d-%.2f-%q-%%" "a" 42 1.5 "q" }}', 'a-00042-1.50-"q"-%'],
    ['{{ print 1 2 "a" 3 }} {{ .Input.list }} {{ .Input.map }}', "1 2a3 [a b] map[a:<x> z:1]"],
    ['{{ urlquery "a b&c~*" }} {{ html "<a>" }} {{ js "<\'" }}', "a+b%26c~%2A &lt;a&gt; \\u003C\\'"],
    ["x{{ .Input.missing.deeper }} {{ .Input.constructor }}", "x<no value> <no value>"],
    ['{{ "}}" }}{{ `{{` }}', "}}{{"],
  ];
  for (const [text, expected] of cases)
    it(`render ${JSON.stringify(text)}`, () => assert.equal(run(text), expected));

  const refused = [
    ['{{ env "HOME" }}', /function env is not supported/],
    ['{{ getHostByName "x" }}', /function getHostByName is not supported/],
    ['{{ define "x" }}{{ end }}', /define }} is not supported/],
    ['{{ include "x" . }}', /function include is not supported/],
    ['{{ genCA "a" 1 }}', /function genCA is not supported, because it makes keys/],
    ['{{ .Files.Get "x" }}', /expected "}}"/],
    ["{{ .Input.a", /expected "}}"/],
    ["{{ if .Input.a }}x", /expected {{ end }}/],
    ["{{ end }}", /nothing to close/],
    ["{{ $x }}", /\$x is not declared/],
    ["{{ .Input.a | substr 1 }}", /substr takes 3 values, not 2/],
    ["{{ .Input.my-key }}", /expected "}}" at "-key/],
    [`{{ ${"(".repeat(5000)} }}`, /nested more than 64 deep/],
  ];
  for (const [text, message] of refused)
    it(`refuse ${text.slice(0, 40)}`, () => assert.throws(() => parseTemplate(text), message));

  it("fail when they give nothing", () => {
    for (const text of ["{{ .Input.missing }}", '{{ "" }}']) assert.throws(() => run(text), /gave no value/);
  });

  it("name a wrong type, and not the value", () => {
    assert.throws(() => run("{{ .Input.id | lower }}"), {
      message: "lower: expected a string, not a number",
    });
  });

  it("are bounded in work and in output", () => {
    const list = Array(1000).fill("x".repeat(100));
    assert.throws(
      () => run("{{ range .Input }}{{ range $.Input }}{{ range $.Input }}{{ end }}{{ end }}{{ end }}", list),
      /more work/,
    );
    assert.throws(() => run("{{ range .Input }}{{ $.Input }}{{ end }}", list), /larger than 1 MiB/);
    assert.throws(
      () => run('{{ $x := "ab" }}{{ range .Input }}{{ $x = print $x $x }}{{ end }}', list),
      EvaluationError,
    );
    assert.throws(() => run('{{ replace "" .Input .Input }}', "x".repeat(100_000)), /larger than 1 MiB/);
  });

  const unbounded = [
    '{{ repeat 1000000000 "x" }}',
    '{{ indent 1000000000 "x" }}',
    '{{ repeat 500000 "aB" | snakecase }}',
    "{{ until 1000000000 }}",
    "{{ seq 1000000000 }}",
    "{{ randAlpha 1000000000 }}",
    '{{ join (repeat 100000 "x") (until 100000) }}',
    '{{ regexReplaceAll "a*b|a" (repeat 100000 "a") "" }}',
    '{{ regexMatch "(a{30}){30}" (repeat 1000000 "a") }}',
    "{{ $x := list }}{{ range until 100 }}{{ $x = list $x $x }}{{ end }}{{ deepCopy $x }}",
    '{{ range until 10000 }}{{ $_ := dateInZone "15" 0 "Europe/Paris" }}{{ end }}',
  ];
  for (const text of unbounded)
    it(`run out of budget on ${text}`, () => assert.throws(() => run(text), BudgetExceededError));

  it("refuse a value that holds itself or is nested without end", () => {
    const cycle = '{{ $x := dict }}{{ $_ := set $x "x" $x }}';
    const nest = "{{ $x := list }}{{ range until 20000 }}{{ $x = list $x }}{{ end }}";
    for (const start of [cycle, nest]) {
      for (const use of ["$x", "toJson $x", "deepEqual $x $x", "merge $x $x", "uniq (list $x)"])
        assert.throws(() => run(`${start}{{ ${use} }}`), /nested too deeply, or holds itself/);
    }
  });

  it("change only their own copy of the event", () => {
    const before = structuredClone(INPUT);
    const text = '{{ $_ := set .Input.map "z" 2 }}{{ $_ := unset .Input.map "a" }}{{ .Input.map }}';
    assert.equal(run(text), "map[z:2]");
    assert.equal(run('{{ (mustMergeOverwrite .Input (dict "id" 1)).id }}'), "1");
    assert.deepEqual(INPUT, before);
  });

  it("keep the event out of the message of fail and of a bad pattern", () => {
    assert.throws(() => run("{{ fail .Input.sha }}"), { message: "it called fail", detail: INPUT.sha });
    assert.throws(() => run('{{ regexFind .Input "" }}', "(s3cret"), {
      message: "regexFind: the pattern is not valid",
    });
  });

  it("give a result or their own error, whatever a function is given", () => {
    const operand = fc.constantFrom(
      ...'.Input .Input.map .Input.list .Input.none .Input.id .Input.ref "" "-1h" 0 -1 3 1.5 1e300 1e999 now'.split(
        " ",
      ),
    );
    const names = [...sensorFunctions()].filter(([name]) => !name.startsWith("."));
    for (const [
      name,
      {
        arity: [min, max],
      },
    ] of names) {
      const operands = fc.array(operand, { minLength: min, maxLength: Math.min(max, min + 2) });
      for (const args of fc.sample(operands, { ...SEEDED, numRuns: 60 })) {
        const text = `{{ ${name} ${args.join(" ")} }}`;
        try {
          run(text);
        } catch (error) {
          assert.ok(error instanceof EvaluationError, `${text}: ${error}`);
        }
      }
    }
  });

  it("leave text as it is, in the template and in the event", () => {
    const text = fc.string({ unit: "grapheme", minLength: 1 });
    const property = fc.property(
      text.filter((one) => !one.includes("{")),
      text,
      (plain, value) => {
        assert.equal(run(`${plain}{{ .Input }}`, value), plain + value);
      },
    );
    fc.assert(property, SEEDED);
  });

  it("write any value as JSON that reads back the same", () => {
    fc.assert(
      fc.property(anyJson, (value) => assert.deepEqual(JSON.parse(run("{{ toJson .Input }}", value)), value)),
      SEEDED,
    );
  });
});
