// What is checked as each head is stored: the head's own invariants, and how it may differ from the one before.
const { build } = require('./build')

const SETTLED = ['completed', 'failed', 'denied']
const keysOf = (inputs) => inputs.flatMap(({ key }) => key || [])

/** Each pair of entries that have the same id in both lists. */
const pairs = (before, after) =>
  before.flatMap((old) => after.filter(({ id }) => id === old.id).map((current) => [old, current]))

/** One write can carry a worker's release of the lease and another's claim. It then has none of a takeover's marks. */
const wasGivenUp = (a, b) =>
  a.active && a.active.turn === b.active?.turn
    ? b.active.stalls <= a.active.stalls
    : [undefined, a.index.unlinkedSince].includes(b.index.unlinkedSince)

const ALWAYS = {
  'the revision rises by one': (a, b) => b.version.revision === a.version.revision + 1,
  'a generation ends only by erasure': (a, b) =>
    b.life.generation === a.life.generation || (b.life.generation === a.life.generation + 1 && !b.checkpoint),
  'no input is uncounted': (a, b) => b.inbox.accepted >= a.inbox.accepted,
  'no event is unnumbered': (a, b) => b.journal.sequence >= a.journal.sequence,
}

const WITHIN_A_GENERATION = {
  'no turn, message or execution is uncounted': (a, b) =>
    b.journal.lastTurn >= a.journal.lastTurn &&
    b.history.position >= a.history.position &&
    b.ledger.recorded >= a.ledger.recorded,

  'a turn that has ended does not run again': (a, b) =>
    !b.active || b.active.turn === a.active?.turn || b.active.turn > a.journal.lastTurn,

  'an input leaves the inbox only for a turn, unless its sender has stopped waiting': (a, b) => {
    const staying = keysOf(b.inbox.waiting)
    const gone = keysOf(a.inbox.waiting.filter(({ deadline }) => !deadline)).filter((key) => !staying.includes(key))
    return gone.length <= b.journal.lastTurn - a.journal.lastTurn
  },

  'a settled execution stays as it is': (a, b) =>
    pairs(a.ledger.open, b.ledger.open).every(([x, y]) => !SETTLED.includes(x.status) || x.status === y.status),

  'an execution is in flight under one lease only': (a, b) =>
    a.work.lease?.token === b.work.lease?.token ||
    pairs(a.ledger.open, b.ledger.open).every(
      ([x, y]) => x.status !== 'inFlight' || y.status !== 'inFlight' || y.run.attempts > x.run.attempts,
    ),

  'a lease is taken over only once it has run out': (a, b, latestClock) =>
    !a.work.lease ||
    !b.work.lease ||
    a.work.lease.token === b.work.lease.token ||
    a.work.lease.until <= latestClock ||
    wasGivenUp(a, b),

  'a parcel never goes back to a message that was sent': (a, b) =>
    pairs(a.outbox.unsent, b.outbox.unsent).every(
      ([x, y]) => y.reply > x.reply || (y.reply === x.reply && y.part >= x.part),
    ),

  'a chat keeps its first owner': ({ chat: { conversation }, inbox }, b) =>
    !conversation?.user ||
    conversation.unclaimed ||
    inbox.accepted === 0 ||
    conversation.user.id === b.chat.conversation.user?.id,
}

function* brokenByCommit(before, head, latestClock) {
  try {
    build.assertInvariants(head)
  } catch (error) {
    yield `Commit ${head.version.revision} was stored. ${error.message}`
  }
  // The tombstone may have been removed since.
  if (!before || (head.version.revision === 1 && before.life.erasedAt)) return
  const rules = before.life.generation === head.life.generation ? { ...ALWAYS, ...WITHIN_A_GENERATION } : ALWAYS
  for (const [rule, holds] of Object.entries(rules)) {
    if (!holds(before, head, latestClock)) yield `Commit ${head.version.revision} breaks the rule that ${rule}.`
  }
}

module.exports = { brokenByCommit }
