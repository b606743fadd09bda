const { default: Sequencer } = require('@jest/test-sequencer')

const SLOW = /(simulation|mutations|counts|install)\.test\.ts$/

/** On a new machine Jest takes the biggest file for the slowest, and these would then run last, beside idle cores. */
module.exports = class extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).toSorted((a, b) => SLOW.test(b.path) - SLOW.test(a.path))
  }
}
