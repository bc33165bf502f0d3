import { unescape as unescapePath } from "node:querystring";
import type { HttpEndpoint } from "../../../shared/features/trigger/interfaces/http-server";
import { BudgetExceededError, WorkBudget } from "../../../shared/util/interpreter/budget";

/** For one request, which nothing has authenticated yet. A usual pattern takes some tens of steps. */
const MAX_ROUTING_STEPS = 10_000;

/** The endpoint for a request. One with its method comes first, then one with no variable, then the earliest. */
export function findEndpoint(
  endpoints: readonly HttpEndpoint[],
  path: string,
  method: string | undefined,
): HttpEndpoint | undefined {
  const decoded = unescapePath(path);
  const found = endpoints.filter((endpoint) => endpoint.path === path || endpoint.path === decoded);
  const budget = new WorkBudget(MAX_ROUTING_STEPS);
  try {
    // A probe must not fire an event.
    for (const endpoint of path === "/health" ? [] : endpoints)
      if (endpoint.pattern?.(decoded, budget)) found.push(endpoint);
  } catch (error) {
    if (!(error instanceof BudgetExceededError)) throw error;
  }
  return found.find((endpoint) => endpoint.method === method) ?? found[0];
}
