export { absenceOf } from "./absence";
export { besideState, show } from "./display";
export { noticesFor } from "./notices";
export { problemsIn, worstFirst } from "./problems";
export { describeAge, type StatusView, timeSince } from "./status-view";
export { laggingWatchers } from "./watchers";
