// Releases 1 and 2 stored every execution in one shape, in heads and in the journal. Sealed items keep that shape.
import type {
  Approval,
  Call,
  CallPlan,
  CallWait,
  ChildProgress,
  ExternalExecution,
  RunPlan,
  StoredExecution,
} from '../head'

/** The engine's executions had a `run`, and what that held said which kind each was. */
export interface OldExecution extends Omit<ExternalExecution, 'kind'> {
  approval?: Approval
  waiting?: { dueAt: number; overdue?: boolean } & ({ for: 'operation' } | { for: 'signIn'; connection: string })
  run?: RunPlan & {
    inDoubt?: true
    interrupted?: true
    child?: ChildProgress & { unsure?: boolean }
    step?: Pick<CallPlan<'step'>, 'order' | 'endedTurn'> & { key: string; input?: CallPlan<'step'>['handlerInput'] }
  }
}

/** Release 1 kept only who made the decision. */
function withConsents(approval: Approval): Approval {
  const { given, decision, decidedBy: user, approvers } = approval
  if (given || decision !== 'approved' || !user) return approval
  return { ...approval, given: [user.id === 'operator' && !approvers ? { user, byOperator: true } : { user }] }
}

function upgradeWait(old: NonNullable<OldExecution['waiting']>, isChild: boolean): CallWait {
  if (old.for === 'signIn') return { on: 'signIn', connection: old.connection, deadline: old.dueAt }
  return { on: isChild ? 'thread' : 'event', deadline: old.dueAt, overdue: old.overdue }
}

/** Gives one of today's shape back as it is. */
export function upgradeExecution(stored: StoredExecution | OldExecution): StoredExecution {
  if ('kind' in stored) return stored
  const { run, waiting, approval, ...fields } = stored
  if (!run) return { ...fields, kind: 'external' }
  const { step, child, interrupted: _interrupted, ...plan } = run
  const { key: stepKey, input: handlerInput, ...ofStep } = step ?? {}
  const { unsure, ...ofChild } = child ?? {}
  return {
    ...fields,
    ...plan,
    ...(approval && { approval: withConsents(approval) }),
    ...(waiting && { waiting: upgradeWait(waiting, child !== undefined) }),
    kind: 'tool',
    ...(step && { kind: 'step', stepKey, handlerInput, ...ofStep }),
    // A sub-agent did not say which of its tools was unknown, so any may have been.
    ...(child && { kind: 'child', ...ofChild, ...(unsure && { doubts: [{}] }) }),
  } as Call
}
