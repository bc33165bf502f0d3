export { reportOn } from "../../../shared/features/reload/report/workload-report";
