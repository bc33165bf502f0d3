import { type KeyRef, readKeyRef } from "./references";
import type { SpecField } from "./spec-field";

/** How a client checks a server, and proves who it is. */
export interface TlsSpec {
  ca: KeyRef | undefined;
  cert: KeyRef | undefined;
  key: KeyRef | undefined;
  verify: boolean;
}

export function readTls(field: SpecField): TlsSpec {
  const tls = field.members(
    "caCertSecret",
    "clientCertSecret",
    "clientKeySecret",
    "insecureSkipVerify",
    "enabled",
  );
  if (tls.clientCertSecret.given) tls.clientKeySecret.required();
  if (tls.clientKeySecret.given) tls.clientCertSecret.required();
  return {
    ca: readKeyRef(tls.caCertSecret, "Secret"),
    cert: readKeyRef(tls.clientCertSecret, "Secret"),
    key: readKeyRef(tls.clientKeySecret, "Secret"),
    verify: !tls.insecureSkipVerify.flag(),
  };
}
