// Checks `approvalEditable` and `approvalEscalation` when an agent is defined.
import { TurnkeepError } from '../../errors'
import type { ToolOptions } from '../agent'
import { durationMs } from '../duration'
import { fieldsOf, ownJsonSchemaOf } from './fields'

/** An approval's buttons send these beside its inputs. */
const RESERVED = ['verb', 'threadId', 'executionId', 'approved', 'denialReason']

export function checkRequestOptions(what: string, options: ToolOptions<never> & { inputSchema?: unknown }): void {
  const { approvalEditable: names, approvalEscalation: escalation, approvalTimeoutSeconds = Infinity } = options
  const refuse = (problem: string): never => {
    throw new TurnkeepError('invalid_agent', `${what}: ${problem}`)
  }
  if (names !== undefined) {
    const isList = Array.isArray(names) && names.every((name) => typeof name === 'string')
    if (!isList || new Set(names).size < names.length)
      refuse(`"approvalEditable" is a list of fields, such as ['cents'].`)
    const taken = names.find((name) => RESERVED.includes(name))
    if (taken) refuse(`a field named "${taken}" cannot be in "approvalEditable". Rename it.`)
    // Any other schema is checked when the tool is called.
    const schema = ownJsonSchemaOf(options.inputSchema)
    if (schema) fieldsOf(`${what}, "approvalEditable"`, schema, names)
  }
  if (escalation === undefined) return
  if (typeof escalation?.to !== 'function' && !Array.isArray(escalation?.to)) {
    refuse(`"approvalEscalation" is { after, to }, as in { after: { hours: 4 }, to: ['deputy'] }.`)
  }
  if (durationMs(escalation.after, `${what}: "approvalEscalation.after"`) >= approvalTimeoutSeconds * 1000) {
    refuse('"approvalEscalation.after" must be shorter than "approvalTimeoutSeconds", or no deputy is ever asked.')
  }
}
