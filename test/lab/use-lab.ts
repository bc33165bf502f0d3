import { buildOnce } from "./build";
import { Lab } from "./lab";
import { assertCatalogued } from "./reasons";

/** The first run downloads the control plane. */
const STARTUP_TIMEOUT_MS = 15 * 60_000;

const lab = new Lab();
let started: Promise<unknown> | undefined;

/**
 * Call this first in a `describe`. It gives the lab that all suites of this process share.
 *
 * Agents, namespaces, cluster-scoped objects, watches and changes to the node or the operator are cleaned
 * away at the end of the test that made them, or of the suite if its `before` did. Faults on an agent's
 * relay and proxy end with each test. A nested suite with a `before` of its own calls this again.
 */
export function useLab() {
  let entered = false;

  before("start the lab", async function () {
    this.timeout(STARTUP_TIMEOUT_MS);
    // A lab that is still starting when the build fails could not be stopped.
    started ??= buildOnce().then(() => lab.start());
    await started;
    await lab.janitor.settled();
    lab.janitor.enter();
    entered = true;
  });

  beforeEach(() => lab.janitor.enter());

  afterEach("clean up after the test", async () => {
    await lab.janitor.leave();
    for (const { setup } of lab.agents) {
      setup.proxy?.restore();
      await setup.relay.restore();
    }
  });

  after("clean up after the suite", async () => {
    if (entered) await lab.janitor.leave();
    assertCatalogued(lab.takeStreamedFindings());
  });

  globalThis.stopSharedLab = () => lab.stop();
  return lab;
}
