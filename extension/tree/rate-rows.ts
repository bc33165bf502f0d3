import { worstFirst } from "../../shared/client/status/problems";
import { describeAge, type StatusView } from "../../shared/client/status/status-view";
import { accountName } from "../../shared/client/status/watchers";
import { describeRef, qualifiedName, refKey } from "../../shared/kube/objects";
import { type Finding, isProblem, worstState } from "../../shared/protocol/findings";
import { isWriteVerb, type Rates } from "../../shared/protocol/rates";
import {
  busiestFirst,
  describeOwnRequests,
  describeRelists,
  describeWindow,
  OBSERVED_WRITES_CAVEAT,
} from "../../shared/rates/agent/describe";
import { count } from "../../shared/util/text";
import { STATE_ICONS } from "../ui/icons";
import { findingRow } from "./finding-rows";
import { cappedRows, type TreeRow } from "./tree-row";

/** `findings` are those of the `observe` feature: objects that another client keeps rewriting. */
export function rateSection(findings: readonly Finding[], view: StatusView): TreeRow {
  const { rates } = view.status;
  const problems = findings.filter(({ state }) => isProblem(state)).length;
  const news = findings.length > 0 ? count(findings.length, "busy object") : describeWindow(rates);
  return {
    id: "rates",
    label: "Request rates",
    actions: ["showRates"],
    description: view.live ? news : describeAge(view),
    icon: problems > 0 ? STATE_ICONS[worstState(findings.map(({ state }) => state))] : { id: "pulse" },
    children: [otherClientsRow(findings, view), ownRequestsRow(view.status), ...causeRows(rates)],
    expanded: true,
  };
}

function otherClientsRow(findings: readonly Finding[], view: StatusView): TreeRow {
  const { rates } = view.status;
  const flagged = new Set(findings.map(({ object }) => refKey(object)));
  const writes = busiestFirst(rates.observedWrites).filter(({ object }) => !flagged.has(refKey(object)));
  const children = [
    ...cappedRows("rates/flagged", findings.toSorted(worstFirst), (finding) => findingRow(finding, view)),
    ...cappedRows("rates/others", writes, ({ object, manager, recent }): TreeRow => {
      const description = `${count(recent, "write")} by ${manager}`;
      return {
        id: `rates/others/${refKey(object)}/${manager}`,
        label: qualifiedName(object),
        description,
        tooltip: [
          `${describeRef(object)}: ${description} in the ${describeWindow(rates)}`,
          OBSERVED_WRITES_CAVEAT,
        ],
        icon: { id: "edit" },
        object,
      };
    }),
  ];
  return {
    id: "rates/others",
    label: "Other clients",
    description: children.length > 0 ? "observed writes" : "no writes observed",
    tooltip: [OBSERVED_WRITES_CAVEAT],
    icon: { id: "organization" },
    children,
    expanded: findings.length > 0,
  };
}

function ownRequestsRow({ rates, watchers }: StatusView["status"]): TreeRow {
  return {
    id: "rates/own",
    label: "Undrift",
    description: describeOwnRequests(rates),
    tooltip: [
      `Undrift sent ${describeOwnRequests(rates)}. Its own requests are counted exactly.`,
      describeRelists([...watchers.values()]),
    ],
    icon: { id: "server-process" },
    children: cappedRows(
      "rates/own",
      busiestFirst(rates.requests),
      ({ verb, resource, identity, recent, total }) => ({
        id: `rates/own/${verb}/${resource}/${identity ?? ""}`,
        label: `${verb} ${resource}${identity ? ` as ${accountName(identity)}` : ""}`,
        description: `${recent} in the ${describeWindow(rates)}, ${total} in all`,
        icon: { id: isWriteVerb(verb) ? "edit" : "eye" },
      }),
    ),
  };
}

function causeRows(rates: Rates): TreeRow[] {
  if (rates.causes.length === 0) return [];
  const children = cappedRows("rates/causes", busiestFirst(rates.causes), ({ object, recent }) => ({
    id: `rates/causes/${refKey(object)}`,
    label: describeRef(object),
    description: count(recent, "request"),
    object,
  }));
  return [
    { id: "rates/causes", label: "What caused Undrift's requests", icon: { id: "references" }, children },
  ];
}
