import type { FunctionMap } from "./arguments";
import { BUILTIN_FUNCTIONS } from "./builtins";
import { SPRIG_FUNCTIONS } from "./sprig";

/** The functions that a Sensor's templates may call. Each reads only its arguments, and changes nothing. */
export const SENSOR_FUNCTIONS: FunctionMap = new Map(
  Object.entries({ ...BUILTIN_FUNCTIONS, ...SPRIG_FUNCTIONS }),
);
