import assert from "node:assert/strict";
import { proxyFromEnvironment } from "../../../shared/kube/net/proxy-environment";

describe("NO_PROXY", () => {
  const cases = [
    [
      "https://api.example.com",
      ["*", "example.com", ".example.com", "*.example.com", "a, API.example.com:443"],
      ["", ",", "ample.com", ".api.example.com", "example.com:6443", "10.0.0.0/8"],
    ],
    [
      "https://10.1.2.3:6443",
      ["10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443"],
      ["10.0.0.0/16", "2.3", "10.0.0.0/99", "10.1.2.3:443", "::/0"],
    ],
    ["https://[fd00::1]:6443", ["fd00::/8", "fd00:0::1", "[fd00::1]:6443"], ["fe80::/10", "[fd00::1]:443"]],
  ];
  for (const [server, direct, proxied] of cases) {
    it(`is read as Go reads it, for ${server}`, () => {
      const isProxied = (NO_PROXY) => proxyFromEnvironment(new URL(server), { HTTPS_PROXY: "p:1", NO_PROXY });
      assert.deepEqual([...direct, ...proxied].filter(isProxied), proxied);
    });
  }
});
