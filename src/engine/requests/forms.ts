// Checks what a person has filled in, which runs the author's schema and so cannot be done within a commit.
import type { FlexibleSchema } from 'ai'
import { checkValues } from '../../agent/forms/check-values'
import { readValues } from '../../agent/forms/typed-values'
import { decidedOf } from '../../protocol/calls/approvals'
import { answerForm, formFor, type Returned } from '../../protocol/calls/forms'
import type { TurnChange } from '../../protocol/draft'
import type { Call, Form } from '../../record/head'
import { stepKeyOf } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import * as forPeople from '../../words/for-people'
import type { Decided, PersonsAnswer } from '../door/door'
import { runStepFunction } from '../handlers/step-values'
import type { Services } from '../services'
import type { FormRequest } from '../tasks/ask'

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

/** Gives the change that records an answer, or else why the answer is refused. */
export async function checkedForm(
  services: Services,
  thread: Thread,
  { executionId, value, by }: Extract<PersonsAnswer, { kind: 'form' }>,
): Promise<TurnChange<Decided> | Decided> {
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
