// How a stored head may differ from the one before it. Both are given as the facts of head.js.
const SETTLED = ['completed', 'failed', 'denied']
const keysOf = (inputs) => inputs.flatMap(({ key }) => key || [])

/** Each pair of entries that have the same id in both lists. */
const pairs = (before, after) =>
  before.flatMap((old) => after.filter(({ id }) => id === old.id).map((current) => [old, current]))

const ALWAYS = {
  'the revision rises by one': (a, b) => b.revision === a.revision + 1,
  'a generation ends only by erasure': (a, b) =>
    b.generation === a.generation || (b.generation === a.generation + 1 && !b.hasCheckpoint),
  'no input is uncounted': (a, b) => b.counts.inputs >= a.counts.inputs,
  'no event is unnumbered': (a, b) => b.counts.events >= a.counts.events,
}

const WITHIN_A_GENERATION = {
  'no turn, message or execution is uncounted': (a, b) =>
    ['turns', 'editions', 'executions'].every((name) => b.counts[name] >= a.counts[name]) &&
    (b.counts.editions > a.counts.editions || b.counts.messages >= a.counts.messages),

  'a turn that has ended does not run again': (a, b) =>
    !b.turn || b.turn.number === a.turn?.number || b.turn.number > a.counts.turns,

  'an input leaves the inbox only for a turn, unless its sender has stopped waiting': (a, b) => {
    const staying = keysOf(b.waiting)
    const gone = keysOf(a.waiting.filter(({ senderWaits }) => !senderWaits)).filter((key) => !staying.includes(key))
    return gone.length <= b.counts.turns - a.counts.turns
  },

  'a settled execution stays as it is': (a, b) =>
    pairs(a.executions, b.executions).every(([x, y]) => !SETTLED.includes(x.status) || x.status === y.status),

  'an execution is in flight under one lease only': (a, b) =>
    a.lease?.token === b.lease?.token ||
    pairs(a.executions, b.executions).every(
      ([x, y]) => x.status !== 'inFlight' || y.status !== 'inFlight' || y.attempts > x.attempts,
    ),

  'the outbox never goes back to a message that was sent': (a, b) =>
    pairs(a.unsent, b.unsent).every(([x, y]) => y.reply > x.reply || (y.reply === x.reply && y.part >= x.part)),

  'a chat keeps its first owner': (a, b) => !a.owner || a.isUnclaimed || a.counts.inputs === 0 || a.owner === b.owner,
}

function* brokenByCommit(before, head) {
  // The tombstone may have been removed since.
  if (!before || (head.revision === 1 && before.isErased)) return
  const rules = before.generation === head.generation ? { ...ALWAYS, ...WITHIN_A_GENERATION } : ALWAYS
  for (const [rule, holds] of Object.entries(rules)) {
    if (!holds(before, head)) yield `Commit ${head.revision} breaks the rule that ${rule}.`
  }
}

module.exports = { brokenByCommit }
