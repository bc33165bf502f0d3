import { reportOn as report } from "../../../shared/features/reload/report/workload-report";

export const reportOn = ({ links, ...facts }: Parameters<typeof report>[0] & { links: never }) =>
  report({ ...facts, dependencies: links }, undefined);
