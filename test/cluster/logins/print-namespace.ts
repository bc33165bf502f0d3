import { parseArgs } from "node:util";
import { Cluster } from "../../../shared/client/cluster/cluster";

console.log(new Cluster(parseArgs({ options: { context: { type: "string" } } }).values).namespace);
