// Says why a test found no request to answer.
import type { ToolExecution, User } from '../record/views'
import { listTasks } from '../threads/tasks'
import type { TestApp } from './test-app'

export const isOwnRequest = ({ approval, requestedBy }: ToolExecution, user: User): boolean =>
  approval?.selfApproval === false && requestedBy?.id === user.id

export const ownRequest = ({ toolName }: ToolExecution, user: User): string =>
  `"${user.id}" asked for "${toolName}", and its "selfApproval: false" keeps them from approving it.`

const CALL_AS = 'An approver is asked only if as(id) was called for them beforehand.'

function whyOf(call: ToolExecution, kind: 'approval' | 'form', user: User): string[] {
  const { toolName, status, approval, error = '' } = call
  if (status === 'unknown') return [`"${toolName}" is unknown, and waits for resolve().`]
  if (status === 'failed' && kind === 'approval' && error.includes('It needs approval, but'))
    return [`"${toolName}" has failed: ${error}`, ...(error.includes('could be reached') ? [CALL_AS] : [])]
  if (status !== 'awaitingApproval' || Boolean(approval?.isForm) !== (kind === 'form')) return []
  if (isOwnRequest(call, user)) return [ownRequest(call, user)]
  const { approvers } = approval ?? {}
  if (approvers?.includes(user.id)) return [`"${toolName}" sent no card here.`, CALL_AS]
  return [`"${toolName}" waits for ${approvers?.map((id) => `"${id}"`).join(', ') ?? 'someone in another chat'}.`]
}

export async function whyNotAsked(app: TestApp, kind: 'approval' | 'form', user: User): Promise<string> {
  const { tasks } = await listTasks(app.records)
  const causes = [
    ...tasks.flatMap(({ workflow = 'a prompt', status, error }) =>
      error ? `The task of "${workflow}" has the status ${status}: ${error}` : [],
    ),
    ...(await app.executions()).flatMap((call) => whyOf(call, kind, user)),
  ]
  return [...new Set(causes)].join(' ') || `No ${kind} waits for anyone else either.`
}
