// A call, a turn and an outbox entry change their status only through an event in this table.
import { ThreadError } from '../record/errors'
import type { CallState, OutboxState, TurnState } from '../record/head'

type State = CallState | TurnState | OutboxState
type Status = State['status']

/** A late result, or an outcome from outside, can also end a call that is unknown or is to run again. */
const BEGUN = ['inFlight', 'pending', 'unknown'] as const

// prettier-ignore
const EVENTS = {
  // A call begins as pending.
  ask:      { from: ['pending'],                               to: 'awaitingApproval' },
  approve:  { from: ['awaitingApproval'],                      to: 'pending' },
  deny:     { from: ['awaitingApproval'],                      to: 'denied' },
  answer:   { from: ['awaitingApproval'],                      to: 'completed' },
  start:    { from: ['pending'],                               to: 'inFlight' },
  runAgain: { from: ['inFlight', 'unknown'],                   to: 'pending' },
  wait:     { from: BEGUN,                                     to: 'waiting' },
  resume:   { from: ['waiting'],                               to: 'pending' },
  complete: { from: [...BEGUN, 'waiting'],                     to: 'completed' },
  fail:     { from: [...BEGUN, 'waiting'],                     to: 'failed' },
  abandon:  { from: [...BEGUN, 'waiting', 'awaitingApproval'], to: 'failed' },
  lose:     { from: ['inFlight', 'pending', 'waiting'],        to: 'unknown' },

  // A turn begins as thinking, and can finish in any status.
  call:     { from: ['thinking'],                              to: 'calling' },
  report:   { from: ['calling'],                               to: 'thinking' },
  prepare:  { from: ['thinking'],                              to: 'prepared' },
  conflict: { from: ['prepared'],                              to: 'thinking' },

  // An outbox entry begins as queued, and is so again for each of its messages. It leaves the outbox with the last.
  sendNext: { from: ['queued', 'retrying'],                    to: 'queued' },
  backOff:  { from: ['queued', 'retrying'],                    to: 'retrying' },
  giveUp:   { from: ['queued', 'retrying'],                    to: 'undelivered' },
  resend:   { from: ['undelivered'],                           to: 'queued' },
} as const satisfies Record<string, { from: readonly Status[]; to: Status }>

/** A subject loses these fields when it leaves the status. */
const FIELDS: { [From in Status]?: (keyof Extract<State, { status: From }>)[] } = {
  pending: ['retriedDuring', 'clearedAt'],
  inFlight: ['early'],
  waiting: ['waiting', 'result', 'error'],
  unknown: ['error'],
  calling: ['calls', 'patches'],
  prepared: ['prepared'],
  retrying: ['attempts', 'notBefore'],
  undelivered: ['reason'],
}

export type MoveEvent = keyof typeof EVENTS
type After<Event extends MoveEvent> = Extract<State, { status: (typeof EVENTS)[Event]['to'] }>
type Given<Event extends MoveEvent> = Omit<After<Event>, 'status' | 'finishedAt'>
/** The fields of the status that an event leads to. They can be left out if that status needs none. */
export type FieldsAfter<Event extends MoveEvent> = object extends Given<Event> ? [Given<Event>?] : [Given<Event>]
type WithoutStatus<Subject> = Subject extends unknown ? Omit<Subject, 'status'> : never

/** Changes the subject in place, and gives it back under the type of its new status. */
export function move<Subject extends State, Event extends MoveEvent>(
  subject: Subject,
  event: Event,
  ...[fields]: FieldsAfter<Event>
): WithoutStatus<Subject> & After<Event> {
  const { from, to }: { from: readonly Status[]; to: Status } = EVENTS[event]
  if (!from.includes(subject.status)) {
    throw new ThreadError('illegal_move', `The event "${event}" cannot happen to what is ${subject.status}.`)
  }
  for (const field of FIELDS[subject.status] ?? []) Reflect.deleteProperty(subject, field)
  return Object.assign(subject, fields, { status: to }) as unknown as WithoutStatus<Subject> & After<Event>
}
