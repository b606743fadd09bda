// `flow.ask`: a form is a wait of its task. An answer is checked once, when it comes, and is stored as the schema gave it.
import type { FlexibleSchema } from 'ai'
import { MAX_APPROVERS } from '../../agent/define-agent'
import { durationMs } from '../../agent/duration'
import { fieldsOfSchema } from '../../agent/forms/check-values'
import { fieldsOf, ownJsonSchemaOf } from '../../agent/forms/fields'
import type { FormOptions } from '../../agent/workflow'
import { TurnkeepError } from '../../errors'
import { tidyIds } from '../../protocol/calls/approvals'
import { askForm } from '../../protocol/calls/forms'
import { NEVER } from '../../record/calls'
import type { Form } from '../../record/head'
import { outcomeOfStep } from '../handlers/step-values'
import type { Request } from './replay'

const MAX_TEXT = 4000

export type FormRequest = Request & { schema: FlexibleSchema }

export function ask(name: string, options: FormOptions<unknown>): FormRequest {
  const what = `Form "${name}"`
  const { of, text, schema, remindAfter, timeout } = options ?? {}
  const check = (holds: boolean, problem: string): void => {
    if (!holds) throw new TurnkeepError('invalid_form', `${what}: ${problem}`)
  }
  const people = Array.isArray(of) && of.every((id) => typeof id === 'string') ? tidyIds(of) : []
  check(people.length > 0 && people.length <= MAX_APPROVERS, `"of" lists the ids of 1 to ${MAX_APPROVERS} people.`)
  check(
    typeof text === 'string' && text.trim() !== '' && text.length <= MAX_TEXT,
    `"text" takes 1 to ${MAX_TEXT} characters.`,
  )
  check(Boolean(schema), 'it needs a "schema", such as z.object({ ... }).')
  const timeoutMs = timeout && durationMs(timeout, `${what}: "timeout"`)
  const remindMs = remindAfter && durationMs(remindAfter, `${what}: "remindAfter"`)
  const json = ownJsonSchemaOf(schema)
  const known = json && fieldsOf(what, json)
  return {
    ...{ kind: 'ask', name, schema },
    async wait(now) {
      const input: Form = { text, fields: known ?? (await fieldsOfSchema(what, schema)) }
      const expiresAt = timeoutMs === undefined ? NEVER : now + timeoutMs
      const remindAt = remindMs === undefined ? undefined : now + remindMs
      return {
        input,
        deadline: now + Math.min(timeoutMs ?? Infinity, remindMs ?? Infinity),
        begin: (draft, step) => askForm(draft, step, { of: people, expiresAt, remindAt }),
      }
    },
    async read(step, scope) {
      if (step.status === 'denied') return { value: undefined }
      if (step.status !== 'failed') return outcomeOfStep(step, scope)
      const why = 'reached nobody. Someone must have a chat with this bot, or have it installed.'
      return { error: new TurnkeepError('user_not_found', `${what} ${why}`) }
    },
  }
}
