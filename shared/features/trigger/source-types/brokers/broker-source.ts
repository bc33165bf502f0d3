import type { SourceType } from "../../interfaces/source-type";
import { BrokerListener, type BrokerSpec, type SubscriptionReader } from "./listener";

interface BrokerType<Spec extends BrokerSpec>
  extends Pick<SourceType<Spec>, "name" | "payloadKeys" | "read"> {
  subscription: SubscriptionReader<Spec>;
}

/** Makes a type of source that emits an event for each message of a broker. */
export function brokerSource<Spec extends BrokerSpec>({
  subscription,
  ...type
}: BrokerType<Spec>): SourceType<Spec> {
  return {
    ...type,
    // The listener itself offers a message again, until the Sensors have taken it.
    senderRetries: true,
    start: ([event], context) => new BrokerListener(context, event, subscription),
  };
}
