// What the CLI and the editor do for a person. Each action sends a request, and reports what it then observed.

export { acceptPods, checkAcceptPods } from "./accept";
export { pause } from "./pause";
export { planPromotion, promote } from "./promote";
export { checkRestart, restart } from "./restart";
export { planResume, resume } from "./resume";
export { checkResync, resync } from "./resync";
export { checkRetry, retry } from "./retry";
