// Every status of an execution, a turn and an outbox entry: the fields that it holds, and the statuses that may follow it.
import { ThreadError } from '../record/errors'
import type { ExecutionState, OutboxState, TurnState } from '../record/head'

type State = ExecutionState | TurnState | OutboxState
type Status = State['status']

type Table = {
  [From in Status]: { holds: Exclude<keyof Extract<State, { status: From }>, 'status'>[]; movesTo: Status[] }
}

// prettier-ignore
const MOVES: Table = {
  // An execution begins as pending. A late result or an operation's outcome can also end one that is to run again,
  // and one that was to run again and never did is unknown once more. The check at a call's start can ask for approval again.
  pending:          { holds: ['retriedDuring'],              movesTo: ['awaitingApproval', 'inFlight', 'waiting', 'unknown', 'completed', 'failed'] },
  awaitingApproval: { holds: [],                             movesTo: ['pending', 'denied', 'failed'] },
  inFlight:         { holds: ['early'],                      movesTo: ['pending', 'awaitingApproval', 'waiting', 'unknown', 'completed', 'failed'] },
  waiting:          { holds: ['waiting', 'result', 'error'], movesTo: ['pending', 'unknown', 'completed', 'failed'] },
  unknown:          { holds: ['error'],                      movesTo: ['pending', 'waiting', 'completed', 'failed'] },
  completed:        { holds: [],                             movesTo: [] },
  failed:           { holds: [],                             movesTo: [] },
  denied:           { holds: [],                             movesTo: [] },

  // A turn begins as thinking, or as calling if it reports executions. It can finish in any status.
  thinking:         { holds: [],                             movesTo: ['calling', 'prepared'] },
  calling:          { holds: ['calls', 'patches'],           movesTo: ['thinking'] },
  prepared:         { holds: ['prepared'],                   movesTo: ['thinking'] },

  // An outbox entry begins as queued, and is so again for each of its messages. It leaves the outbox with the last.
  queued:           { holds: [],                             movesTo: ['queued', 'retrying', 'undelivered'] },
  retrying:         { holds: ['attempts', 'notBefore'],      movesTo: ['queued', 'retrying', 'undelivered'] },
  undelivered:      { holds: ['reason'],                     movesTo: ['queued'] },
}

type WithoutStatus<Subject> = Subject extends unknown ? Omit<Subject, 'status'> : never

/** Changes the subject in place, and gives it back under the type of its new status. */
export function move<Subject extends State, To extends State>(subject: Subject, to: To): WithoutStatus<Subject> & To {
  const { holds, movesTo } = MOVES[subject.status]
  if (!movesTo.includes(to.status)) {
    throw new ThreadError('illegal_move', `What is ${subject.status} cannot become ${to.status}.`)
  }
  for (const field of holds) Reflect.deleteProperty(subject, field)
  return Object.assign(subject, to) as unknown as WithoutStatus<Subject> & To
}
