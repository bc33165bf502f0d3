import { describeAge, type StatusView, show, worstFirst } from "../../shared/client/status/view";
import { describeRef, qualifiedName, refKey } from "../../shared/kube/objects";
import {
  compareStates,
  type Finding,
  type FindingState,
  isProblem,
  worstState,
} from "../../shared/protocol/findings";
import { count } from "../../shared/util/text";
import { actionsOf, STATE_ICONS, worstLook } from "../ui/icons";
import { capped, clockTime, type Row } from "./tree-row";

/** A finding and those that it sums up. `state` is the worst among them all. */
interface Family {
  head: Finding;
  members: Finding[];
  state: FindingState;
}

/** A healthy section longer than this starts closed, so that it does not push the others out of sight. */
const MAX_ROWS_OPEN = 10;
/** A section's families share these, so that a redraw stays short however many mirrors there are. */
const MAX_MEMBER_ROWS = 1000;
const LEAST_MEMBER_ROWS = 5;
const MAX_DETAILS_IN_TOOLTIP = 20;

export function findingSection(
  id: string,
  label: string,
  findings: readonly Finding[],
  view: StatusView,
): Row {
  const families = familiesOf(findings);
  const parents = families.filter(({ members }) => members.length > 0).length;
  const share = Math.max(LEAST_MEMBER_ROWS, Math.floor(MAX_MEMBER_ROWS / parents));
  const problems = families.filter(({ state }) => isProblem(state)).length;
  const look = worstLook(findings.map((finding) => show(finding, view).state));
  const { loaded, fromEvents } = view.status.agent;
  const empty = fromEvents ? "none reported" : loaded ? "none" : "loading";
  const size = families.length > 0 ? count(families.length, id === "agent" ? "note" : "object") : empty;
  const description = [
    problems > 0 && count(problems, "problem"),
    view.live ? problems === 0 && size : describeAge(view),
  ];
  return {
    id,
    label,
    description: description.filter(Boolean).join(" · "),
    icon: findings.length > 0 ? STATE_ICONS[look] : { id: "circle-large-outline" },
    children: capped(id, families, (family) => familyRow(family, view, share), { order: worstFamilyFirst }),
    expanded: problems > 0 || families.length <= MAX_ROWS_OPEN,
  };
}

function familyRow({ head, members, state }: Family, view: StatusView, most: number): Row {
  const row = findingRow(head, view);
  const nested = capped(row.id, members, (member) => findingRow(member, view), { order: worstFirst, most });
  // The members say in rows what the details say in lines.
  return { ...row, children: nested.length > 0 ? nested : row.children, expanded: isProblem(state) };
}

function worstFamilyFirst(a: Family, b: Family): number {
  return compareStates(a.state, b.state) || worstFirst(a.head, b.head);
}

export function findingRow(finding: Finding, view: StatusView): Row {
  const { object, feature, reason, since } = finding;
  const { state, summary, message, details } = show(finding, view);
  const id = `finding/${finding.id}`;
  const cause = state === "unconfirmed" ? [] : [`${reason}, since ${clockTime(since)}`];
  const row: Row = {
    id,
    label: qualifiedName(object),
    description: summary,
    tooltip: [describeRef(object), summary, message, ...details.slice(0, MAX_DETAILS_IN_TOOLTIP), ...cause],
    icon: STATE_ICONS[state],
    object,
    feature,
    actions: ["explain", ...(view.live ? ["resync", ...writesFor(finding, view)] : [])],
    children: capped(id, [...details.entries()], ([index, detail]) => ({
      id: `${id}/detail/${index}`,
      label: detail,
      tooltip: [detail],
      icon: { id: "dash" },
    })),
  };
  return isAboutAgent(finding, view) ? asAgentRow(row, message, view) : row;
}

/** An agent on this machine has nothing to pause, resume or retry. */
function writesFor(finding: Finding, { status }: StatusView): string[] {
  return actionsOf([finding]).filter((action) => !status.agent.local || action === "restart");
}

function isAboutAgent({ feature, object }: Finding, { status: { agent } }: StatusView): boolean {
  const homes = agent.members ?? [agent];
  return (
    feature === "agent" && !agent.fromEvents && homes.some(({ namespace }) => namespace === object.namespace)
  );
}

/** The pod's name says nothing, it has no manifest, and nobody should need the right to change it. */
function asAgentRow(row: Row, message: string, view: StatusView): Row {
  const actions = ["explain", ...(view.live ? ["resyncAll"] : [])];
  return { ...row, label: row.description ?? row.label, description: message, actions, click: "explain" };
}

/** A finding whose parent has none of its own stands alone, so that none is ever hidden. */
function familiesOf(findings: readonly Finding[]): Family[] {
  const families: Family[] = [];
  const byObject = new Map<string, Family>();
  const found = (head: Finding): Family => {
    const family = { head, members: [], state: head.state };
    families.push(family);
    return family;
  };
  const parentNames = new Set(findings.map(({ parent }) => parent?.name));
  for (const finding of findings.filter(({ parent }) => !parent)) {
    const family = found(finding);
    // Keys are most of the cost, and few objects are parents.
    if (parentNames.has(finding.object.name)) byObject.set(refKey(finding.object), family);
  }
  for (const finding of findings) {
    if (!finding.parent) continue;
    const family = byObject.get(refKey(finding.parent));
    if (family) {
      family.members.push(finding);
      family.state = worstState([family.state, finding.state]);
    } else {
      found(finding);
    }
  }
  return families;
}
