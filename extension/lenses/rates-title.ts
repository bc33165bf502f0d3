import type { StatusView } from "../../shared/client/status/status-view";
import type { ObjectRef } from "../../shared/kube/objects";
import { isSameObject } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { describeWindow, OBSERVED_WRITES_CAVEAT } from "../../shared/rates/agent/describe";
import { sumOf } from "../../shared/util/maps";
import { count, listOf } from "../../shared/util/text";
import type { LensTitle } from "./lens";

/** A single apply causes a few requests, which should not produce a lens. */
const MIN_RATE_SHOWN = 5;

/** The traffic that these objects cause. Observed writes are left out if a finding already gives them. */
export function ratesTitle(
  objects: readonly ObjectRef[],
  findings: readonly Finding[],
  view: StatusView,
): LensTitle | undefined {
  const { rates } = view.status;
  const isHere = ({ object }: { object: ObjectRef }): boolean =>
    objects.some((one) => isSameObject(one, object));
  const observed = findings.some(({ feature }) => feature === "observe")
    ? []
    : rates.observedWrites.filter(isHere);
  const requests = sumOf(rates.causes.filter(isHere), ({ recent }) => recent);
  const writes = sumOf(observed, ({ recent }) => recent);
  if (!view.live || Math.max(requests, writes) < MIN_RATE_SHOWN) return undefined;
  const parts = [
    requests > 0 && `${count(requests, "request")} by Undrift`,
    writes > 0 &&
      `${count(writes, "observed write")} by ${listOf([...new Set(observed.map(({ manager }) => manager))], 2)}`,
  ];
  return {
    icon: "pulse",
    text: `${parts.filter(Boolean).join(", ")} in the ${describeWindow(rates)}`,
    tooltip: `Undrift's own requests are counted exactly.${writes > 0 ? ` ${OBSERVED_WRITES_CAVEAT}` : ""}`,
  };
}
