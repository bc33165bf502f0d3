import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/**
 * Decodes a file by the WHATWG Encoding Standard: as UTF-8, unless a byte order mark says UTF-16, which Windows
 * PowerShell writes. The mark is dropped, and a byte that is not valid becomes U+FFFD.
 */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, "utf-8");
}
