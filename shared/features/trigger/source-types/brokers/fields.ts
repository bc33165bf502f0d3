import { ParseError } from "../../../../util/interpreter/errors";
import { type KeyRef, readKeyRef } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import { readTls, type TlsSpec } from "../../fields/tls";
import type { BrokerLogin, BrokerTls } from "../../interfaces/broker";
import type { KeyReader } from "./listener";

export interface LoginSpec {
  username: KeyRef;
  password: KeyRef;
}

/** The error does not quote the text, which may hold a password. */
export function parseBrokerUrl(text: string, ...schemes: string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new ParseError(`expected ${schemes.map((scheme) => `${scheme}://`).join(" or ")} and a host`);
}

export function readJsonBody(field: SpecField): boolean {
  return field.whenAbsent("the payload's body is the message in base64").flag();
}

export function hintAtBackoff(field: SpecField): void {
  field.members("steps", "duration", "factor", "jitter");
  if (field.given)
    field.hint("IgnoredField", "can be removed, because Undrift keeps trying, with waits of up to 30 s");
}

export function readLogin(field: SpecField): LoginSpec | undefined {
  const login = field.members("username", "password");
  if (field.given) for (const part of [login.username, login.password]) part.required();
  const [username, password] = [readKeyRef(login.username, "Secret"), readKeyRef(login.password, "Secret")];
  return username && password && { username, password };
}

export function readBrokerTls(field: SpecField): TlsSpec | undefined {
  const tls = readTls(field);
  return field.given ? tls : undefined;
}

export async function loadLogin(
  login: LoginSpec | undefined,
  readKey: KeyReader,
): Promise<BrokerLogin | undefined> {
  return login && { username: await readKey(login.username), password: await readKey(login.password) };
}

export async function loadTls(tls: TlsSpec | undefined, readKey: KeyReader): Promise<BrokerTls | undefined> {
  return (
    tls && {
      ca: tls.ca && (await readKey(tls.ca)),
      cert: tls.cert && (await readKey(tls.cert)),
      key: tls.key && (await readKey(tls.key)),
      rejectUnauthorized: tls.verify,
    }
  );
}
