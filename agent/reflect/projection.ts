export { project } from "../../shared/features/reflect/projection";
