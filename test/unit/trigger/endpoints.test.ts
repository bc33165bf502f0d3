import assert from "node:assert/strict";
import { findEndpoint } from "../../../agent/trigger/event-source/routing";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { eventSource } from "./helpers";

const read = (...endpoints) =>
  readEventSource(
    eventSource({ webhook: { ...endpoints.map((endpoint) => ({ port: "80", method: "POST", endpoint })) } }),
  );
const route = (endpoints, path) => {
  const all = read(...endpoints).spec.events.map((event) => ({ ...event, path: event.endpoint }));
  return findEndpoint(all, path, "POST")?.path;
};

describe("a webhook's endpoint", () => {
  for (const [endpoint, served, refused] of [
    [
      "/parcels/{id}",
      ["/parcels/41", "/parcels/a%20b"],
      ["/parcels/", "/parcels/4/1", "/parcels/4%2F1", "/x/parcels/4"],
    ],
    ["/{id:[0-9]{2}}/x", ["/41/x"], ["/411/x", "/ab/x", "/41/x/"]],
    ["/v1.0/{kind:a|b}", ["/v1.0/a", "/v1.0/b"], ["/v1x0/a", "b"]],
    ["/{rest:.*}", ["/", "/a/b", "/%zz"], ["/health"]],
    ["/café", ["/caf%C3%A9"], ["/cafe"]],
  ]) {
    it(`${endpoint} serves ${served.join(" and ")}`, () =>
      assert.deepEqual(
        [...served, ...refused].filter((path) => route([endpoint], path)),
        served,
      ));
  }

  it("comes before one with a variable, if it has none", () =>
    assert.equal(route(["/parcels/{id}", "/parcels/new"], "/parcels/new"), "/parcels/new"));

  it("is refused if its variables cannot be read", () => {
    for (const endpoint of ["/{id", "/id}", "/}{", "/{}", "/{id:}", "/{id:(}"])
      assert.deepEqual(
        read(endpoint).lints.map(({ code }) => code),
        ["InvalidPattern"],
        endpoint,
      );
  });

  it("serves no path that would take long to match", () =>
    assert.equal(route(["/{id:.*a{900}}"], `/${"a".repeat(8000)}`), undefined));
});
