import { BlockList, isIP } from "node:net";
import { hostOf } from "./tls-options";

const NEVER_PROXIED = ["127.0.0.0/8", "::1"];

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for a URL, by the rules of Go. */
export function proxyFromEnvironment(url: URL, env = process.env): string | undefined {
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const isSecure = url.protocol === "https:";
  const proxy = variable(isSecure ? "HTTPS_PROXY" : "HTTP_PROXY");
  const [host, port] = [hostOf(url), url.port || (isSecure ? "443" : "80")];
  const exceptions = [...NEVER_PROXIED, ...variable("NO_PROXY").toLowerCase().split(",")];
  if (!proxy || host === "localhost" || exceptions.some((entry) => covers(entry.trim(), host, port)))
    return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

/** An entry is `*`, a CIDR range, or an address or a domain with or without a port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== port) return false;
  const name = bracketed ?? plain ?? entry;
  if (isIP(host)) return isInRange(host, name);
  // With a leading dot, the entry covers only the names below the domain.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : domain !== "" && `.${host}`.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, maxBits] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, start = "", bits = maxBits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(start) !== isIP(address) || Number(bits) > maxBits) return false;
  const list = new BlockList();
  list.addSubnet(start, Number(bits), family);
  return list.check(address, family);
}
