const { reporters } = require("mocha");
const { recordTally } = require("./tally.cjs");

module.exports = class extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    // A long run lists its failures only at its end, so each is named at once too.
    runner.on("fail", (_test, error) => console.log(String(error.message).slice(0, 1500)));
    runner.once("end", () => recordTally(this.stats.passes, this.stats.failures));
  }
};
