// Checks what a person has filled in, which runs the author's schema and so cannot be done within a commit.
import type { FlexibleSchema } from 'ai'
import { checkValues } from '../../agent/forms/check-values'
import { readValues } from '../../agent/forms/typed-values'
import { assertMayDecide, decide, decidedOf, type Decided } from '../../protocol/calls/approvals'
import { answerForm, formFor, type Returned } from '../../protocol/calls/requests'
import type { TurnChange } from '../../protocol/draft'
import { openCall, revisionOf } from '../../record/calls'
import type { Call, Form, Problems } from '../../record/head'
import { stepKeyOf } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import * as forPeople from '../../words/for-people'
import type { PersonsAnswer } from '../door/door'
import { runStepFunction } from '../handlers/step-values'
import type { Services } from '../services'
import type { FormRequest } from '../tasks/ask'
import { editOf } from './edits'

/** The change that records an answer, or else why the answer is refused. */
export type Checked = TurnChange<Decided> | (Decided & { problems?: Problems })
type Of<Kind> = Extract<PersonsAnswer, { kind: Kind }>

export async function checkedEdit(services: Services, thread: Thread, answer: Of<'approval'>): Promise<Checked> {
  const { executionId, by, input = {}, revision = 0 } = answer
  const call = openCall(thread.head, executionId)
  // The commit says why such an answer does not count. It must not count there either, without its edit.
  if (call?.status !== 'awaitingApproval' || call.kind === 'step' || revisionOf(call) !== revision) {
    return (draft) => decide(draft, executionId, true, by, { revision: -1 })
  }
  assertMayDecide(thread.head, call, true, by)
  const checked = await editOf({ thread, services: services.of(thread.head) }, call, input)
  if ('problems' in checked) return { ...checked, ...(await decidedOf(thread, call, false)) }
  return (draft) => decide(draft, executionId, true, by, { revision, edit: checked.edit })
}

/** The schema is in the workflow's code, so the function is replayed up to its form. A build that does not fit has none. */
async function schemaOfForm(services: Services, thread: Thread, step: Call): Promise<FlexibleSchema | undefined> {
  const { isMisfit, replayed } = await import('../tasks/check-task')
  try {
    const { requests } = await replayed({ thread, services: services.of(thread.head) })
    return (requests.get(stepKeyOf(step)) as FormRequest | undefined)?.schema
  } catch (error) {
    if (isMisfit(error)) return undefined
    throw error
  }
}

export async function checkedForm(
  services: Services,
  thread: Thread,
  { executionId, value, by }: Of<'form'>,
): Promise<Checked> {
  const { step, user } = await formFor(thread, executionId, by)
  const unchanged = await decidedOf(thread, step, false)
  if (step.status !== 'awaitingApproval') return unchanged
  const { fields } = unchanged.execution.input as Form
  const { values, problems } = readValues(fields, value, forPeople.NO_SUCH_FIELD)
  const schema = await schemaOfForm(services, thread, step)
  const checked = schema ? await checkValues(schema, fields, values) : { problems: { '': forPeople.FORM_UNAVAILABLE } }
  const all = { ...('problems' in checked && checked.problems), ...problems }
  if ('problems' in checked || Object.keys(all).length > 0) return { ...unchanged, problems: all }
  const outcome = await runStepFunction(() => ({ value: checked.value, by: user }), services.types)
  return (draft) => answerForm(draft, executionId, by, outcome as Returned)
}
