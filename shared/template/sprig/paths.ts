import { posix } from "node:path";
import { EvaluationError } from "../../util/interpreter/errors";
import { type JsonObject, member } from "../../util/interpreter/json";
import { asObject, asString, type FunctionTable, fixed, onStrings } from "../runtime/arguments";

/** The parts of RFC 3986. The class `URL` would need a scheme, and would change the host and the path. */
const URL_PARTS = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is;

export const PATH_FUNCTIONS: FunctionTable = {
  base: onStrings((path) => posix.basename(path) || (path ? "/" : ".")),
  clean: onStrings(clean),
  dir: onStrings((path) => clean(path.slice(0, path.lastIndexOf("/") + 1))),
  ext: onStrings((path) =>
    path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : "",
  ),
  isAbs: onStrings((path) => path.startsWith("/")),
  urlJoin: fixed((parts) => joinUrl(asObject(parts))),
  urlParse: onStrings(parseUrl),
};

function clean(path: string): string {
  const isAbsolute = path.startsWith("/");
  // `posix.normalize` can take quadratic time.
  const steps: string[] = [];
  for (const step of path.split("/")) {
    if (step === ".." && (isAbsolute || (steps.at(-1) ?? "..") !== "..")) steps.pop();
    else if (step !== "" && step !== ".") steps.push(step);
  }
  return (isAbsolute ? "/" : "") + steps.join("/") || ".";
}

function parseUrl(text: string): JsonObject {
  const [, scheme = "", authority = "", path = "", query = "", fragment = ""] = URL_PARTS.exec(text) ?? [];
  const at = authority.lastIndexOf("@");
  const host = authority.slice(at + 1);
  const [, address, name] = /^(?:\[([^\]]*)\]|([^\s:]*))(?::\d*)?$/.exec(host) ?? [];
  const hostname = address ?? name;
  if (hostname === undefined || /^:|\p{Cc}/u.test(text)) throw new EvaluationError("it is not a URL");
  const isOpaque = scheme !== "" && !path.startsWith("/");
  return {
    scheme: scheme.toLowerCase(),
    userinfo: authority.slice(0, Math.max(0, at)),
    host,
    hostname,
    path: isOpaque ? "" : decode(path),
    opaque: isOpaque ? path : "",
    query,
    fragment: decode(fragment),
  };
}

function joinUrl(parts: JsonObject): string {
  const [scheme, userinfo, host, path, opaque, query, fragment] = [
    "scheme",
    "userinfo",
    "host",
    "path",
    "opaque",
    "query",
    "fragment",
  ].map((key) => asString(member(parts, key) ?? ""));
  const authority = `${userinfo && `${userinfo}@`}${host}`;
  const slashes = authority || (scheme && path) ? "//" : "";
  const escaped = encode(path ?? "", /[^\w$&+,./:;=@~-]+/g);
  const rest = opaque || `${slashes}${authority}${host && /^[^/]/.test(escaped) ? "/" : ""}${escaped}`;
  const anchor = fragment && `#${encode(fragment, /[^\w$&+,./:;=?@~!()*-]+/g)}`;
  return `${scheme && `${scheme}:`}${rest}${query && `?${query}`}${anchor}`;
}

function encode(text: string, unsafe: RegExp): string {
  return text.replace(unsafe, (run) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"));
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new EvaluationError("it has a % that is not an escape");
  }
}
