export { reportOnSource } from "../../shared/features/reflect/source-report";
