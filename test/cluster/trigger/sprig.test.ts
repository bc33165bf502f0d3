import assert from "node:assert/strict";
import fc from "fast-check";
import { parse } from "yaml";
import { sensorFunctions } from "../../../shared/template/functions";
import { parseTemplate } from "../../../shared/template/parse";
import { renderTemplate } from "../../../shared/template/render";
import { BUILTIN_FUNCTIONS } from "../../../shared/template/runtime/builtins";
import { WorkBudget } from "../../../shared/util/interpreter/budget";
import { EvaluationError } from "../../../shared/util/interpreter/errors";
import { folderOf, runTool } from "../../lab/tools";
import { SEEDED } from "../../unit/trigger/helpers";

const INPUT = {
  list: ["b", 1, "", null, "b", { a: 1 }, [2], { a: 1 }, false, 2.5],
  map: { z: 1, a: "<x>&", empty: "", none: null, inner: { b: [1, {}], c: [], zero: 0 } },
  other: { z: 0, empty: "full", a: "", inner: { zero: 3, d: true }, more: [1] },
  text: 'tab\t "é" \u0001\u00a0\u2028 😀\\',
};

const words = (text) => text.trim().split(/\s+/);
const quoted = (texts) => texts.map((text) => JSON.stringify(text));
/** Every way to take one item from each list, joined with spaces. */
const calls = (...lists) =>
  lists.reduce((starts, list) => starts.flatMap((a) => list.map((b) => `${a} ${b}`)));
const andMust = (text) =>
  words(text).flatMap((name) => [name, `must${name[0].toUpperCase()}${name.slice(1)}`]);
const textsOf = (units, numRuns) =>
  quoted(fc.sample(fc.string({ unit: fc.constantFrom(...units), maxLength: 14 }), { ...SEEDED, numRuns }));

const TEXTS = [
  ...quoted(["", "HTTPServer2xx", "http2xx", "Bld4Floor3rd", "_no_https  now", "refs/heads/Fix-12"]),
  ...textsOf([..."abcABC12 -_./"], 100),
];
const FEW_TEXTS = [...TEXTS.slice(0, 16), '"one two three four five six"'];
const NUMBERS = words('0 7 -3 2.5 -2.5 0.1 "12" "010" "0x1f" "1.0" "x" true');
const VALUES = words(
  '.Input.list .Input.map .Input.missing .Input.map.z (list) (dict) "" "a" true false 2.5',
);
const TIMES = ["2026-07-05T09:04:05.12Z", "1999-12-31T23:59:59-03:30", "2024-02-29T12:00:00Z"].map(
  (text) => `(toDate "2006-01-02T15:04:05Z07:00" "${text}")`,
);
const LAYOUTS = quoted([
  "2006-01-02T15:04:05.000Z07:00",
  "Mon Jan _2 3:4:5 PM MST 06",
  "Monday, January 2 03pm -0700 002 __2 1",
  "20060102150405.999999 -07 Z070000 Month _2006",
]);
const VERSIONS = quoted(words("0.0.3 0.2.5 1.2.0 v1.2.3 1.2.3-rc.2 1.2.3-rc.10+b 1.3 2.0.0"));
const PATTERNS = quoted(["a*", "[A-C]+", "(?P<x>[a-c])(\\d)?", "", "^.", "\\b", "(?i)b|$"]);

const CASES = {
  strings: [
    ...calls(
      words(`trim upper lower title untitle nospace initials swapcase snakecase camelcase kebabcase quote squote
        regexQuoteMeta`),
      TEXTS,
    ),
    ...calls(words("upper lower title quote squote toString trim"), [".Input.text", '"straße école"']),
    ...calls(words("abbrev wrap repeat indent nindent"), [0, 1, 4, 7], FEW_TEXTS),
    ...calls(["trunc", "substr 0"], [-3, 0, 3, 40], FEW_TEXTS),
    ...calls(["abbrevboth"], [0, 5, 9, 30], [3, 6, 7, 10], FEW_TEXTS),
    ...calls(["wrapWith"], [0, 3, 5], ['"|"', '""'], FEW_TEXTS),
    ...calls(
      words("trimAll trimall trimPrefix trimSuffix contains hasPrefix hasSuffix split splitList"),
      quoted(["", "x", "_ ", "h", "/"]),
      FEW_TEXTS,
    ),
    ...calls(["splitn"], ['"/"', '""'], [-1, 0, 1, 2], FEW_TEXTS),
    ...calls(["replace"], ['""', '"x"'], ['"$&"'], FEW_TEXTS),
    ...calls(["cat 1", "quote 1", "squote", 'join "-"', "toStrings", "toString", "sortAlpha"], VALUES),
    ...calls(['plural "one" "many"'], [0, 1, 2]),
    'indent 2 "a\\nb\\n"',
    "hello",
  ],
  encodings: [
    ...calls(words("b64enc b32enc sha1sum sha256sum sha512sum adler32sum"), [...FEW_TEXTS, ".Input.text"]),
    ...calls(FEW_TEXTS, ["| b64enc | b64dec", "| b32enc | b32dec", '| encryptAES "k" | decryptAES "k"']),
    'decryptAES "secretkey" "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ="',
    ...calls(andMust("toJson toPrettyJson toRawJson"), [...VALUES, ".Input.text", TIMES[1]]),
    ...calls(andMust("fromJson"), ['`{"a":[1,null,"x"]}`']),
    "mustFromJson `[1.5]`",
  ],
  numbers: [
    ...calls(words("int int64 float64 add1 add1f ceil floor toDecimal"), NUMBERS),
    ...calls(words("add sub mul max biggest min addf subf mulf maxf minf"), NUMBERS, words("0.2 -3 7")),
    ...calls(words("div mod divf"), NUMBERS, words("3 -7 1.5")),
    ...calls(["atoi"], quoted(words("12 -4 010 1.5 x"))),
    ...calls(["round"], words("123.555 -1.26 2.5"), ["0", "1", "2 0.9"]),
    ...calls(words("until seq"), [-2, 0, 3]),
    ...calls(["seq"], [-2, 3], [-1, 5]),
    ...calls(words("untilStep seq"), [0, 6], [-2, 0, 2, 7], [-2, 0, 3]),
    "add 9223372036854775807 1",
    "mul 4294967297 4294967297",
  ],
  lists: [
    ...calls(andMust("first last rest initial reverse uniq compact deepCopy"), [".Input.list", "(list)"]),
    ...calls(andMust("append push prepend without"), [".Input.list"], ['"b"', "(index .Input.list 5)"]),
    ...calls(andMust("has"), ['"b"', '"q"', "(index .Input.list 6)"], [".Input.list", ".Input.missing"]),
    ...calls(andMust("chunk"), [1, 3, 20], [".Input.list"]),
    ...calls(andMust("slice"), [".Input.list"], ["", "2", "1 3"]),
    ...calls(words("list tuple concat"), [".Input.list (list 1)"]),
  ],
  maps: [
    ...calls(words("get hasKey pick omit unset"), ["(deepCopy .Input.map)"], quoted(words("a none q"))),
    ...calls(andMust("merge mergeOverwrite"), ["(deepCopy .Input.map) (deepCopy .Input.other)"]),
    ...calls(andMust("merge mergeOverwrite"), ["(deepCopy .Input.other) (deepCopy .Input.map)"]),
    ...calls(["dig"], ['"inner" "zero"', '"inner" "q"', '"q"'], ['"fallback" .Input.map']),
    'set (dict "a" 1 2 3 "odd") "b" .Input.list',
    'pluck "z" .Input.map (dict) .Input.other',
    "keys .Input.map .Input.other | sortAlpha",
    "values .Input.other | sortAlpha",
  ],
  values: [
    ...calls(["empty", 'default "d"', "coalesce 0", "all 1", "any 0", "kindOf", "typeOf"], VALUES),
    ...calls(['kindIs "map"', 'typeIs "string"', 'typeIsLike "float64"', "deepEqual .Input.map"], VALUES),
    ...calls(['ternary "a" "b"'], ["true", "false"]),
    ...calls(["kindOf", "typeOf", "empty"], [TIMES[0], '(semver "1.0.0")']),
    'kindIs "int" 1',
  ],
  "regular expressions": [
    ...calls(andMust("regexMatch regexFind"), PATTERNS, FEW_TEXTS),
    ...calls(andMust("regexFindAll regexSplit"), PATTERNS, FEW_TEXTS, [-1, 0, 2]),
    ...calls(andMust("regexReplaceAll regexReplaceAllLiteral"), PATTERNS, FEW_TEXTS, [
      `"<$1|\${2}x|$x|$1x|$$|$>"`,
    ]),
    'regexReplaceAll "" "é😀" "-"',
    'regexMatch "(" "("',
  ],
  "paths and URLs": [
    ...calls(
      words("base dir clean ext isAbs osBase osDir osClean osExt osIsAbs"),
      textsOf(["a", ".", "..", "/", "/", "b.c"], 40),
    ),
    ...calls(
      quoted(
        words(`https://u:p@Host.example:8443/a%20b/../c?x=1&y=%20#f%20g mailto:a@b.example /only/path?q a/b
          http://[2001:db8::1]:80 file:///etc/x //host/x`),
      ),
      ["| urlParse", "| urlParse | urlJoin"],
    ),
    'urlJoin (dict "scheme" "https" "host" "h" "path" "a b?é")',
  ],
  dates: [
    ...calls(TIMES, ["", "| unixEpoch"]),
    ...calls(
      words("dateInZone date_in_zone"),
      LAYOUTS,
      [...TIMES, "86400"],
      quoted(words("UTC Europe/Paris America/New_York Asia/Kolkata Nowhere")),
    ),
    ...TIMES.flatMap((time) => [
      ...LAYOUTS.map((layout) => `${time}.Format ${layout}`),
      ...words("Unix UnixMilli UnixNano Year Month Day Weekday YearDay Hour Minute Second UTC IsZero").map(
        (name) => `${time}.${name}`,
      ),
      `${time}.AddDate 1 -13 40`,
      `${time}.After ${TIMES[2]}`,
      `${time}.Before ${TIMES[2]}`,
      `htmlDateInZone ${time} "Asia/Tokyo"`,
    ]),
    ...calls(words("dateModify date_modify mustDateModify must_date_modify"), ['"-1.5h"', '"36h1ms"'], TIMES),
    `dateModify "x" ${TIMES[0]}`,
    ...calls(['toDate "2006-01-02"'], quoted(words("2026-02-28 2026-02-30 2026-2-3 2026-02-28x")), [
      "| unixEpoch",
    ]),
    'mustToDate "Jan _2 06 3:04PM -0700" "feb  3 69 12:30AM +0100" | unixEpoch',
    'mustToDate "2006 002 15:04:05,000" "2024 060 07:08:09,250" | unixEpoch',
    'date "2006-01" 1700000000',
    "htmlDate 1700000000 | trunc 7",
    ...calls(["duration"], ['"95"', '"-3600"', "(int64 7)", '"x"']),
    ...calls(["durationRound"], quoted(words("2h10m5s 2400h 60s 1s -49h x"))),
    'now | dateModify "-2h30s" | ago | trunc 4',
    'now | date "2006" | len',
    "gt now.Unix 1700000000",
  ],
  versions: [
    ...calls(
      ["semverCompare"],
      quoted([
        ...calls(["", ..."= != > < >= <= ~ ^".split(" ")], words("1.2.3 1.2 1.x 0.2.3 0.0.3 0 1.2.3-rc.3")),
        ...["*", ">=1.2, <2", ">0.1 <1 || 2.x", "1.2 - 1.3", ">=1.0.0-0"],
      ]),
      VERSIONS,
    ),
    ...VERSIONS.flatMap((version) => [
      `semver ${version}`,
      ...words("Major Minor Patch Prerelease Metadata Original IncMajor IncMinor IncPatch").map(
        (name) => `(semver ${version}).${name}`,
      ),
      ...words("Compare LessThan GreaterThan").map(
        (name) => `semver ${version} | (semver "1.2.3-rc.3").${name}`,
      ),
    ]),
  ],
  "random values": [
    'randAlpha 9 | regexMatch "^[a-zA-Z]{9}$"',
    'randAlphaNum 9 | regexMatch "^[a-zA-Z0-9]{9}$"',
    'randNumeric 9 | regexMatch "^[0-9]{9}$"',
    'randAscii 9 | regexMatch "^[ -~]{9}$"',
    "randBytes 10 | len",
    "randInt 4 5",
    'shuffle "héllo" | splitList "" | sortAlpha',
    'uuidv4 | regexMatch "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}$"',
  ],
};

const FAILING = [
  "div 1 0",
  'mustFromJson "{"',
  'semverCompare "1" "x"',
  'mustToDate "2006" "x"',
  'fail "no"',
];

const ours = (pipeline) =>
  renderTemplate(parseTemplate(`={{ ${pipeline} }}`), structuredClone(INPUT), new WorkBudget());

async function fromHelm(pipelines) {
  const definitions = pipelines.map(
    (pipeline, index) => `{{ define "${index}" }}={{ ${pipeline} }}{{ end }}`,
  );
  const chart = folderOf({
    "Chart.yaml": "{ apiVersion: v2, name: sprig, version: 1.0.0 }",
    "input.json": JSON.stringify(INPUT),
    "templates/_cases.tpl": definitions.join("\n"),
    "templates/results.yaml": `{{ $root := dict "Input" (.Files.Get "input.json" | mustFromJson) }}
results:
{{- range until ${pipelines.length} }}
  - "{{ include (toString .) $root | b64enc }}"
{{- end }}`,
  });
  const { results } = parse(await runTool("helm", ["template", chart]));
  return results.map((encoded) => Buffer.from(encoded, "base64").toString());
}

describe("sprig's functions, beside the real ones in Helm", () => {
  for (const [group, pipelines] of Object.entries(CASES)) {
    it(`give the same for ${group} (${pipelines.length} calls)`, async () => {
      const expected = await fromHelm(pipelines);
      const differences = pipelines.flatMap((pipeline, index) => {
        const [helm, undrift] = [expected[index], ours(pipeline)];
        return helm === undrift
          ? []
          : `${pipeline}: Helm ${JSON.stringify(helm)}, ours ${JSON.stringify(undrift)}`;
      });
      assert.deepEqual(differences, []);
    });
  }

  for (const pipeline of FAILING) {
    it(`fail on ${pipeline}`, async () => {
      await assert.rejects(fromHelm([pipeline]), new RegExp(`${pipeline.split(" ")[0]}|execution error`));
      assert.throws(() => ours(pipeline), EvaluationError);
    });
  }

  it("are all compared", () => {
    const used = new Set([...Object.values(CASES).flat(), ...FAILING].join(" ").match(/\w+/g));
    const names = [...sensorFunctions().keys()].filter((name) => !(name in BUILTIN_FUNCTIONS));
    assert.deepEqual(
      names.filter((name) => !used.has(name.replace(".", ""))),
      [],
    );
  });
});
