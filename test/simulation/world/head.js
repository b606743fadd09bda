// The only place where the checker reads a stored head. When a field is renamed or moved, change it here.
// head.test.ts fails if a fact below is never set, as happens when its field has gone.
const { build } = require('./build')

const inputOf = ({ key, deadline }) => ({ key, senderWaits: deadline !== undefined })

const executionOf = ({ id, status, error, attempts, approval, waiting }) => ({
  ...{ id, status, error, attempts },
  approvalExpiresAt: status === 'awaitingApproval' ? (approval.followUp?.at ?? approval.expiresAt) : undefined,
  waitEndsAt: waiting?.overdue ? undefined : waiting?.deadline,
  cardIds: (approval?.copies ?? []).map(({ messageId }) => messageId),
})

const outboxEntryOf = ({ id, reply, part, notBefore, kind, destination, messageId }) => ({
  ...{ id, reply, part, notBefore },
  /** Both are absent if it is for the thread's own conversation. */
  toPerson: kind === 'threadMessage' ? undefined : destination,
  toThread: kind === 'threadMessage' ? destination : undefined,
  editedCardId: messageId,
})

function factsOf({ version, life, chat, inbox, work, active, ledger, outbox, history, journal, index, checkpoint }) {
  return {
    revision: version.revision,
    generation: life.generation,
    isErased: life.erasedAt !== undefined,
    hasCheckpoint: checkpoint !== undefined,
    isListed: index.entries.some((name) => name.startsWith('activity/')),
    owner: chat.conversation?.user?.id,
    isUnclaimed: chat.conversation?.unclaimed,
    counts: {
      inputs: inbox.accepted,
      events: journal.sequence,
      turns: journal.lastTurn,
      editions: history.edition,
      messages: history.position,
      executions: ledger.recorded,
    },
    lease: work.lease && { token: work.lease.token, until: work.lease.until },
    /** When a thread that is being held back is next looked at. */
    retryTimes: Object.values(work).flatMap((part) => part?.retryAt ?? []),
    /** When a task that its build does not fit is tried again. */
    stuckUntil: work.hold?.reason === 'stuckTask' ? work.hold.retryAt : undefined,
    /** A task whose turn has failed is held too, and for longer. */
    isMisfit: /workflow does not reach/.test(work.hold?.problem ?? ''),
    turn: active && {
      number: active.turn,
      key: active.input.key,
      isStopped: active.input.stop !== undefined,
      takeovers: active.stalls,
      streamId: active.stream?.state,
    },
    waiting: inbox.waiting.map(inputOf),
    reminderTimes: inbox.reminders.map(({ at }) => at),
    executions: ledger.open.map(executionOf),
    unsent: outbox.unsent.map(outboxEntryOf),
  }
}

/** Gives its `facts`, and the invariant of the product's own that it breaks, if any. */
exports.readHead = (stored, key) => {
  const head = build.openHead(stored, key)
  try {
    build.assertInvariants(head)
  } catch (error) {
    return { facts: factsOf(head), invalid: error.message }
  }
  return { facts: factsOf(head) }
}
