import { lookup } from "node:dns/promises";
import { BlockList, isIP } from "node:net";
import { networkInterfaces } from "node:os";

/** One entry of `--trigger-http-allow`. */
export interface HostRule {
  /** A name or an address, or for `*.example.com`, `.example.com`. */
  host: string;
  port: number | undefined;
}

/** What a trigger must not reach, besides the addresses that are special everywhere. */
export interface ProtectedEndpoints {
  apiServer: URL;
  /** The address of the `kubernetes` Service. */
  apiService: string | undefined;
  /** The ports that the agent listens on. */
  ports(): number[];
}

export interface HostResolver {
  resolve(host: string): Promise<string[]>;
  ownAddresses(): string[];
}

/** `refusal` completes "The host …". */
export type HostDecision = { addresses: string[] } | { refusal: string };

const LOOPBACK = ["127.0.0.0/8", "::1/128"];
const BLOCKED_RANGES = {
  "a link-local or metadata": [
    "169.254.0.0/16",
    "fe80::/10",
    "fd00:ec2::/32",
    "fd20:ce::254/128",
    "100.100.100.200/32",
    "168.63.129.16/32",
    "192.0.0.192/32",
  ],
  // The last four ranges can embed any IPv4 address.
  "a reserved": [
    "0.0.0.0/8",
    "224.0.0.0/3",
    "ff00::/8",
    "::/96",
    "64:ff9b::/32",
    "2002::/16",
    "::ffff:0:0:0/96",
  ],
};

const SYSTEM: HostResolver = {
  resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  ownAddresses: () =>
    Object.values(networkInterfaces()).flatMap((all = []) => all.map(({ address }) => address)),
};

export function parseHostRule(text: string): HostRule {
  const [, wildcard, host, port] = /^(\*\.)?(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?$/i.exec(text) ?? [];
  if (!host || Number(port) > 65_535 || !URL.canParse(`http://${host}`)) {
    throw new Error("expected hosts such as hooks.example.com, *.example.com or 10.0.0.7:8080");
  }
  return {
    host: `${wildcard ? "." : ""}${hostOf(new URL(`http://${host}`))}`,
    port: port ? Number(port) : undefined,
  };
}

/**
 * Decides where an `http` trigger may connect. The caller must use the addresses that it gives, and not
 * resolve again.
 */
export class HttpGuard {
  readonly #rules: readonly HostRule[];
  readonly #protected: ProtectedEndpoints;
  readonly #network: HostResolver;
  /**
   * Node has few threads for resolving names. Calls to one name share a lookup, so a name that hangs takes
   * only one thread.
   */
  readonly #lookups = new Map<string, Promise<string[]>>();

  constructor(rules: readonly HostRule[], endpoints: ProtectedEndpoints, network = SYSTEM) {
    this.#rules = rules;
    this.#protected = endpoints;
    this.#network = network;
  }

  isListed(url: URL): boolean {
    return this.#rulesFor(url).length > 0;
  }

  async decide(url: URL): Promise<HostDecision> {
    if (!this.isListed(url)) return { refusal: "is not in --trigger-http-allow" };
    const { apiServer, apiService } = this.#protected;
    const addresses = await this.#addressesOf(url);
    const apiAddresses = [
      ...(await this.#addressesOf(apiServer)),
      ...(apiService && isIP(apiService) ? [apiService] : []),
    ];
    const [refusal] = addresses.flatMap((address) => this.#refusalFor(address, url, apiAddresses) ?? []);
    return refusal ? { refusal } : { addresses };
  }

  #refusalFor(address: string, url: URL, apiAddresses: readonly string[]): string | undefined {
    if (isWithin(address, LOOPBACK)) {
      // A sidecar can be called, but only if the operator has listed its exact address and port.
      const isNamed = isIP(hostOf(url)) !== 0 && this.#rulesFor(url).some(({ port }) => port !== undefined);
      if (!isNamed) return "has a loopback address";
      if (portOf(url) === portOf(this.#protected.apiServer)) return "is the API server";
      return this.#protected.ports().includes(portOf(url)) ? "is the agent itself" : undefined;
    }
    const special = Object.entries(BLOCKED_RANGES).find(([, ranges]) => isWithin(address, ranges));
    if (special) return `has ${special[0]} address`;
    if (isWithin(address, apiAddresses)) return "is the API server";
    return isWithin(address, this.#network.ownAddresses()) ? "is the agent itself" : undefined;
  }

  #rulesFor(url: URL): HostRule[] {
    const name = hostOf(url);
    if (url.protocol !== "http:" && url.protocol !== "https:") return [];
    return this.#rules.filter(
      ({ host, port = portOf(url) }) =>
        port === portOf(url) && (host.startsWith(".") ? !isIP(name) && name.endsWith(host) : name === host),
    );
  }

  async #addressesOf(url: URL): Promise<string[]> {
    if (isIP(hostOf(url))) return [hostOf(url)];
    const name = url.hostname;
    const lookup =
      this.#lookups.get(name) ?? this.#network.resolve(name).finally(() => this.#lookups.delete(name));
    this.#lookups.set(name, lookup);
    return lookup;
  }
}

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, "");
}

function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

/** A BlockList also matches the IPv6-mapped form of an IPv4 address. */
function isWithin(address: string, ranges: readonly string[]): boolean {
  const familyOf = (one: string): "ipv4" | "ipv6" => (isIP(one) === 4 ? "ipv4" : "ipv6");
  const list = new BlockList();
  for (const [start = "", bits] of ranges.map((range) => range.split("/"))) {
    if (bits) list.addSubnet(start, Number(bits), familyOf(start));
    else list.addAddress(start, familyOf(start));
  }
  return list.check(address.replace(/%.*/, ""), familyOf(address));
}
