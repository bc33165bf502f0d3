// Records test/fixtures/0.1.0 from the release itself: `npx tsx test/cluster/releases/record.ts`.
import { writeFileSync } from "node:fs";
import { Lab } from "../../lab";
import { runCommand } from "../../lab/command";
import { RELEASE_0_1_0 as release } from "../../lab/release";
import { leaveWorkOpen, ledgerOf, releasedPartsOf, showEveryLineForm, startAgentFrom } from "./scenes";

runCommand(async () => {
  const save = (name, value) =>
    writeFileSync(release.recordingPath(name), `${JSON.stringify(value, null, 2)}\n`);
  const lab = await new Lab().start();
  try {
    const agent = await startAgentFrom(lab, await release.build());
    save("findings", releasedPartsOf(agent, await showEveryLineForm(lab, agent)));
    await leaveWorkOpen(lab, agent);
    await agent.stop();
    save("ledger", await ledgerOf(lab, agent));
  } finally {
    await lab.stop();
  }
  return 0;
});
