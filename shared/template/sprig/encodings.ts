import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { EvaluationError } from "../../util/interpreter/errors";
import { isObject, type Json, parseJson, serialize } from "../../util/interpreter/json";
import { type FunctionTable, fixed, onStrings, orElse, type TemplateFunction } from "../runtime/arguments";
import { checkResultSize, joinBounded, type TemplateValue, unicodeEscape } from "../runtime/format";
import { structOf } from "../runtime/struct";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const AES_BLOCK_BYTES = 16;

export const ENCODING_FUNCTIONS: FunctionTable = {
  adler32sum: onStrings(adler32),
  b32dec: onStrings(decodeBase32),
  b32enc: onStrings((text) => {
    const digits = Array.from(regroup(Buffer.from(text), 8, 5), (digit) => BASE32[digit]).join("");
    return digits.padEnd(Math.ceil(digits.length / 8) * 8, "=");
  }),
  b64dec: onStrings((text) => String(decodeBase64(text))),
  b64enc: onStrings((text) => Buffer.from(text).toString("base64")),
  decryptAES: onStrings((password, text) => text && decrypt(password, decodeBase64(text))),
  encryptAES: onStrings((password, text) => text && encrypt(password, text)),
  fromJson: onStrings((text) => orElse(() => parseJson(text), null)),
  mustFromJson: onStrings(parseJson),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  toJson: fixed((value) => escapeHtml(toJson(value, ""))),
  toPrettyJson: fixed((value) => escapeHtml(toJson(value, "\n"))),
  toRawJson: fixed((value) => toJson(value, "")),
};

function digest(algorithm: string): TemplateFunction {
  return onStrings((text) => createHash(algorithm).update(text).digest("hex"));
}

function adler32(text: string): string {
  let [low, high] = [1, 0];
  for (const byte of Buffer.from(text)) {
    low = (low + byte) % 65_521;
    high = (high + low) % 65_521;
  }
  return String(high * 65_536 + low);
}

function decodeBase64(text: string): Buffer {
  const encoded = text.replace(/[\r\n]/g, "");
  if (encoded.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(encoded))
    throw new EvaluationError("it is not base64");
  return Buffer.from(encoded, "base64");
}

function decodeBase32(text: string): string {
  const encoded = text.replace(/[\r\n]/g, "");
  if (encoded.length % 8 !== 0 || !/^[A-Z2-7]*={0,6}$/.test(encoded))
    throw new EvaluationError("it is not base32");
  const digits = Uint8Array.from(encoded.replaceAll("=", ""), (digit) => BASE32.indexOf(digit));
  return Buffer.from(regroup(digits, 5, 8)).toString("utf8", 0, Math.floor((digits.length * 5) / 8));
}

/** Reads groups of `from` bits as groups of `to` bits. The last is filled up with zeros. */
function regroup(groups: Uint8Array, from: number, to: number): Uint8Array {
  const result = new Uint8Array(Math.ceil((groups.length * from) / to));
  let [pending, bits, length] = [0, 0, 0];
  for (const group of groups) {
    pending = (pending << from) | group;
    for (bits += from; bits >= to; bits -= to) result[length++] = (pending >> (bits - to)) & (2 ** to - 1);
  }
  if (bits > 0) result[length] = (pending << (to - bits)) & (2 ** to - 1);
  return result;
}

/** Sprig uses the password itself as the key, cut or filled up with zeros. */
function keyFrom(password: string): Buffer {
  return Buffer.concat([Buffer.from(password)], 32);
}

function encrypt(password: string, text: string): string {
  const iv = randomBytes(AES_BLOCK_BYTES);
  const cipher = createCipheriv("aes-256-cbc", keyFrom(password), iv);
  return Buffer.concat([iv, cipher.update(text), cipher.final()]).toString("base64");
}

function decrypt(password: string, bytes: Buffer): string {
  try {
    const cipher = createDecipheriv("aes-256-cbc", keyFrom(password), bytes.subarray(0, AES_BLOCK_BYTES));
    return String(Buffer.concat([cipher.update(bytes.subarray(AES_BLOCK_BYTES)), cipher.final()]));
  } catch {
    throw new EvaluationError("it was not encrypted with this password");
  }
}

/** `newline` is a line break with the current indent, or empty for JSON on one line. */
function toJson(given: TemplateValue, newline: string): string {
  const value: Json = structOf(given)?.json ?? given ?? null;
  const inner = newline && `${newline}  `;
  const enclose = (open: string, members: string, close: string): string =>
    members ? open + inner + members + newline + close : open + close;
  if (Array.isArray(value))
    return enclose(
      "[",
      joinBounded(value, (item) => toJson(item, inner), `,${inner}`),
      "]",
    );
  if (isObject(value)) {
    const write = (key: string): string => `${toJson(key, "")}:${newline && " "}${toJson(value[key], inner)}`;
    return enclose("{", joinBounded(Object.keys(value).sort(), write, `,${inner}`), "}");
  }
  const json = serialize(value);
  checkResultSize(json.length);
  return json.replace(/[\u2028\u2029]/g, unicodeEscape);
}

function escapeHtml(json: string): string {
  return json.replace(/[<>&]/g, unicodeEscape);
}
