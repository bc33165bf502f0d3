import assert from "node:assert/strict";
import { decodeText } from "../../../shared/util/decode";

describe("decoding a file", () => {
  // A decoder that is made for web pages would obey the <meta> tag.
  const TEXT = 'page: <meta charset="koi8-r">\r\nname: größe 日本 🙂\n';
  const forms = {
    "UTF-8": Buffer.from(TEXT),
    "UTF-8 with a byte order mark": Buffer.from(`\uFEFF${TEXT}`),
    "little-endian UTF-16": Buffer.from(`\uFEFF${TEXT}`, "utf16le"),
    "big-endian UTF-16": Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16(),
  };
  for (const [name, bytes] of Object.entries(forms)) {
    it(`reads ${name}`, () => assert.equal(decodeText(bytes), TEXT));
  }

  it("loses only the bytes that are not valid", () => {
    const latin1Comment = Buffer.from("# café\n", "latin1");
    assert.equal(decodeText(Buffer.concat([latin1Comment, Buffer.from(TEXT)])), `# caf\uFFFD\n${TEXT}`);
    assert.equal(decodeText(Buffer.from("\uFEFFab", "utf16le").subarray(0, -1)), "a\uFFFD");
  });

  it("reads an empty file", () => assert.equal(decodeText(new Uint8Array()), ""));
});
