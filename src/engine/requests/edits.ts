// What an approver may change in a call, and the check of what they have changed. The gate then judges the changed call anew.
import { isDeepStrictEqual } from 'node:util'
import type { RunnableTool } from '../../agent/agent'
import { checkValues, fieldsOfSchema } from '../../agent/forms/check-values'
import { readValue, readValues } from '../../agent/forms/typed-values'
import { parseInput, schemaOf, storedCall, type CallSource } from '../../agent/tools/input'
import { assertMayDecide, decide, decidedOf, type Edit } from '../../protocol/calls/approvals'
import type { TurnChange } from '../../protocol/draft'
import { openCall, revisionOf } from '../../record/calls'
import type { FormField, ModelCall, Problems } from '../../record/head'
import type { Thread } from '../../record/thread'
import { CANNOT_BE_CHANGED } from '../../words/for-people'
import type { Decided, PersonsAnswer } from '../door/door'
import type { ThreadScope } from '../run/turn-context'
import type { Services } from '../services'
import { inputHashOf, type CallToApprove } from '../tools/call-input'
import { toolFor, toolsFor } from '../tools/turn-tools'

/** A longer value would not fit on the card twice. */
const MAX_EDITABLE = 1000

type Fields = Record<string, unknown>

/** The fields that the card lets an approver change, with their values. */
export async function editableOf({ tool, args }: CallToApprove): Promise<FormField[]> {
  const given = new Map(Object.entries(args as object))
  return (await fieldsOfSchema('"approvalEditable"', tool.inputSchema, tool.approvalEditable))
    .map((field) => ({
      ...field,
      label: field.name,
      value: given.has(field.name) ? given.get(field.name) : field.value,
    }))
    .filter(({ value }) => String(value).length <= MAX_EDITABLE)
}

/** Whether the approver has left the field as it was shown, give or take spaces and line ends. */
function isAsShown(field: FormField, typed: unknown): boolean {
  const [was, now] = [field.value, typed].map((value) => readValue({ ...field, empty: 'absent' }, value))
  return isDeepStrictEqual(typed, field.value) || (now !== undefined && 'value' in now && isDeepStrictEqual(was, now))
}

/** The fields that the schema would now give another value than the card showed, such as a default that is an id. */
async function unsteadyFields(tool: RunnableTool, args: Fields, input: Fields): Promise<string[]> {
  const parsed = await parseInput(tool, args)
  const now = ('value' in parsed ? parsed.value : {}) as Fields
  const { properties = {} } = await (await schemaOf(tool)).jsonSchema
  return Object.keys(properties).filter((name) => !isDeepStrictEqual(now?.[name], input?.[name]))
}

/** Gives nothing if the approver has changed nothing. A field that they leave out stays as it is. */
async function editOf(
  scope: ThreadScope,
  call: ModelCall,
  typed: Fields,
): Promise<{ edit?: Edit } | { problems: Problems }> {
  const { items } = scope.thread
  const input = (await items.load(call.input)) as Fields
  const { args = input } = ((call.source && (await items.load(call.source))) ?? {}) as CallSource & { args?: Fields }
  const offered = call.approval?.editable ? await items.load(call.approval.editable) : []
  const touched = Object.entries(typed).filter(([name, value]) => {
    const field = offered.find((one) => one.name === name)
    return value !== undefined && !(field ? isAsShown(field, value) : isDeepStrictEqual(value, input?.[name]))
  })
  if (touched.length === 0) return {}

  const found = toolFor(await toolsFor(scope, call.requestedBy), call)
  if ('why' in found) return { problems: { '': found.forUser ?? CANNOT_BE_CHANGED } }
  const tool: RunnableTool = found.tool
  // A field must be editable both on the card and in this build.
  const names = touched
    .map(([name]) => name)
    .filter((name) => offered.some((one) => one.name === name) && tool.approvalEditable?.includes(name))
  const fields = await fieldsOfSchema(`Tool "${call.toolName}"`, tool.inputSchema, names)
  const { values, problems } = readValues(fields, Object.fromEntries(touched), CANNOT_BE_CHANGED)
  if (Object.keys(problems).length > 0) return { problems }

  const kept = Object.entries(args).filter(([name]) => !names.includes(name))
  const edited = { ...Object.fromEntries(kept), ...values }
  // The approver has seen the other fields, and approves them as they were shown.
  const unsteady = call.unparsed
    ? []
    : (await unsteadyFields(tool, args, input)).filter((name) => !names.includes(name))
  const pinned = { ...edited, ...Object.fromEntries(unsteady.map((name) => [name, input?.[name]])) }
  const checked = await checkValues(tool.inputSchema, fields, pinned)
  if ('problems' in checked) return checked
  if (unsteady.some((name) => !isDeepStrictEqual((checked.value as Fields)?.[name], input?.[name]))) {
    return { problems: { '': CANNOT_BE_CHANGED } }
  }
  const stored = await storedCall(tool, pinned, checked.value)
  if (isDeepStrictEqual(stored.input, input)) return {}
  const changes = offered
    .filter(({ name }) => names.includes(name))
    .map(({ name, value }) => ({ field: name, from: value, to: values[name] }))
  return { edit: { ...stored, changes, inputHash: await inputHashOf(tool, edited, stored.input) } }
}

/** Gives the change that records an approval with its edit, or else why the edit is refused. */
export async function checkedEdit(
  services: Services,
  thread: Thread,
  answer: Extract<PersonsAnswer, { kind: 'approval' }>,
): Promise<TurnChange<Decided> | Decided> {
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
