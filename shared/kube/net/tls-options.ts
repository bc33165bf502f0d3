import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { delimiter, join } from "node:path";
import tls, { type ConnectionOptions } from "node:tls";

/** Plain data, so that it can be passed to another process. */
export interface TlsSettings
  extends Pick<ConnectionOptions, "servername" | "rejectUnauthorized" | "ALPNProtocols"> {
  /** Without it, the system's trust store is used. */
  ca?: string;
  cert?: string;
  key?: string;
}

/** Where Linux distributions keep their trust store. Go reads the first that exists. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

let systemRoots: string[] | undefined;

/** Makes Node trust the servers that Go trusts. */
export function tlsOptionsFor(
  server: URL,
  settings: TlsSettings = {},
): ConnectionOptions & { allowPartialTrustChain: true } {
  const name = settings.servername ?? hostOf(server);
  const readRoots = (): string[] => {
    systemRoots ??= readSystemRoots();
    return systemRoots;
  };
  return {
    ...settings,
    ca: settings.ca ?? readRoots(),
    // The CA of Rancher, for one, is not a root.
    allowPartialTrustChain: true,
    servername: isIP(name) ? undefined : name,
    // Node 22.23, 24.17 and 24.18 reject an IPv6 address that does match, so OpenSSL compares addresses.
    checkServerIdentity: (_, certificate) =>
      isIP(name) && new X509Certificate(certificate.raw).checkIP(name)
        ? undefined
        : tls.checkServerIdentity(name, certificate),
  };
}

/** The host's name or address, without the brackets that a URL puts around an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

/** The system's certificates, and those that Node trusts anyway. */
function readSystemRoots(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR = "", NODE_EXTRA_CA_CERTS } = process.env;
  const inFolders = SSL_CERT_DIR.split(delimiter)
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  const files = [SSL_CERT_FILE || SYSTEM_BUNDLES.find(existsSync), NODE_EXTRA_CA_CERTS, ...inFolders];
  const fromFiles = files.flatMap((path) => {
    try {
      return path ? readFileSync(path, "utf8") : [];
    } catch {
      // Go passes over what it cannot read too.
      return [];
    }
  });
  // The stores of macOS and Windows are not files. Node reads them from 22.15 on.
  const { getCACertificates } = tls as { getCACertificates?(type: "system"): string[] };
  return [...tls.rootCertificates, ...fromFiles, ...(getCACertificates?.("system") ?? [])];
}
