import type { ReloadInput } from "../../../shared/features/reload/plan/plan";
import { reportOnWorkload } from "../../../shared/features/reload/report/workload-report";

/** The earlier form of `reportOnWorkload`, for test/unit/client/chain.test.ts. */
export function reportOn(facts: ReloadInput & { links: never; record: never }) {
  const { links: dependencies, record, workload } = facts;
  const patternProblems = { ConfigMap: [], Secret: [], SecretProviderClass: [] };
  const status = { record, progress: workload.progress, due: [], awaitingRepair: [], exemption: undefined };
  return reportOnWorkload({ ...facts, dependencies, patternProblems }, status);
}
