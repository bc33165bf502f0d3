export type { ParsedSpec as Reading } from "../fields/spec-field";
