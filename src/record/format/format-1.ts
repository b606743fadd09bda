// Turns a head that release 1 stored into one of format 2. Sealed items are read as they are.
import type { ActiveTurn, CallToReport, Head, StoredOutcome, StoredState, TurnFields } from '../head'
import type { Format2Entry, Format2Head } from './format-2'
import type { OldExecution } from './old-executions'

type Format1Entry = Format2Entry & { attempts: number; notBefore?: number }

type Format1Execution = OldExecution & { run?: { early?: StoredOutcome; retriedDuring?: number } }

type Format1Turn = Omit<TurnFields, 'modelSteps'> & {
  input: { patch?: StoredState }
  steps: number
  calls: CallToReport[]
  prepared?: ActiveTurn<'prepared'>['prepared']
}

/** Its fields stood side by side. Those that have kept their name and meaning are taken from today's groups. */
export type Format1Head = Head['version'] &
  Head['life'] &
  Head['chat'] &
  Format2Head['work'] &
  Pick<Head['inbox'], 'accepted' | 'lastSubmitted' | 'reminders'> &
  Pick<Head['history'], 'edition' | 'position'> &
  Omit<Head['journal'], 'log'> &
  Pick<Head['index'], 'listedAt' | 'oldestAt' | 'owed'> & {
    format: 1
    recent: string
    inbox: Head['inbox']['waiting']
    active?: Format1Turn
    outbox: Format1Entry[]
    undelivered: (Format1Entry & { reason: string })[]
    history: Head['history']['log']
    checkpoint?: Head['checkpoint']
    executions: Format1Execution[]
    recorded: number
    journal: Head['journal']['log']
    litteredAt?: number
    index: string[]
  }

function moveStatusFields({ run: before, ...fields }: Format1Execution): OldExecution {
  if (!before) return fields
  const { early, retriedDuring, ...run } = before
  const ofStatus = fields.status === 'inFlight' ? { early } : fields.status === 'pending' ? { retriedDuring } : {}
  // Release 1 did not mark a call whose worker died. One that a sign-in has resumed looks the same.
  const isReplayed = fields.status === 'pending' && run.replay === 'safe' && run.attempts > 0
  return { ...fields, ...ofStatus, run: isReplayed ? { ...run, inDoubt: true } : run }
}

function upgradeTurn({ steps, calls, prepared, input: { patch, ...input }, ...rest }: Format1Turn): ActiveTurn {
  const fields = { ...rest, input, modelSteps: steps }
  if (prepared) return { ...fields, status: 'prepared', prepared }
  if (calls.length === 0 && !patch) return { ...fields, status: 'thinking' }
  return { ...fields, status: 'calling', calls, patches: patch ? [{ patch }] : [] }
}

function upgradeEntry({ attempts, notBefore, ...fields }: Format1Entry): Format2Head['outbox']['unsent'][number] {
  return notBefore === undefined
    ? { ...fields, status: 'queued' }
    : { ...fields, status: 'retrying', attempts, notBefore }
}

export function fromFormat1(old: Format1Head): Format2Head {
  const { generation, createdAt, activeAt, erasedAt, lease, wakeUps, busySince, blocked } = old
  const { reminders, accepted, lastSubmitted, recent, lastTurn, lastTurnFailed, expiredTurn, sequence, open } = old
  return {
    version: { revision: old.revision, commits: old.commits },
    life: { generation, createdAt, activeAt, erasedAt },
    chat: { conversation: old.conversation, address: old.address, uninstalled: old.uninstalled },
    inbox: { waiting: old.inbox, reminders, accepted, lastSubmitted, recent: { latest: recent } },
    work: { lease, wakeUps, busySince, blocked },
    active: old.active && upgradeTurn(old.active),
    ledger: { open: old.executions.map(moveStatusFields), recorded: old.recorded },
    outbox: {
      unsent: old.outbox.map(upgradeEntry),
      undelivered: old.undelivered.map(({ attempts: _attempts, ...entry }) => ({ ...entry, status: 'undelivered' })),
    },
    history: { edition: old.edition, position: old.position, log: old.history },
    checkpoint: old.checkpoint,
    journal: { lastTurn, lastTurnFailed, expiredTurn, sequence, open, log: old.journal },
    index: {
      listedAt: old.listedAt,
      oldestAt: old.oldestAt,
      unlinkedSince: old.litteredAt,
      entries: old.index,
      owed: old.owed,
    },
  }
}
