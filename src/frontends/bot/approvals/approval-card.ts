import { MAX_REASON } from '../../../engine/door/door'
import type { ApprovalReply } from '../../../engine/ports'
import * as words from '../../../words/requests'
import { fieldsOf, visible, type Field } from './argument-fields'
import { inputBlocks, plain, type Refused } from './inputs'

export const ADAPTIVE_CARD = 'application/vnd.microsoft.card.adaptive'
export const APPROVAL_VERB = 'turnkeep.approval'

/** Of a message's 40,000 units, this much may be arguments. */
const PAGE_LENGTH = 30_000

const COLORS: Record<string, string> = { approved: 'Good', answered: 'Good', denied: 'Attention' }

const small = { isSubtle: true, size: 'Small' }

/** A `TextRun` never breaks a word, so the end of a long one would be cut off at the card's edge. */
const LONG_WORD = /(?<=\S{36})(?=\S)/u
const NO_MARKDOWN = /^\p{L}[\p{L}\p{N} ,./:?=%@-]*$/u

function linesOf(text: string, style: object): object[] {
  if (!LONG_WORD.test(text)) return [plain(text, style, { spacing: 'None' })]
  // A `TextBlock` does break words.
  if (NO_MARKDOWN.test(text)) return [{ type: 'TextBlock', text, wrap: true, spacing: 'None', ...style }]
  const lines = text.match(/.*?\S{36}(?=\S)|.+/gsu) ?? []
  return lines.map((line) => plain(line, style, { spacing: 'None' }))
}

function fieldBlocks({ label, value, isJson }: Field): object[] {
  const [first, ...rest] = linesOf(label, { ...small, weight: 'Bolder' })
  return [{ ...first, spacing: 'Small' }, ...rest, ...linesOf(value, isJson ? { fontType: 'Monospace' } : {})]
}

/** `taken` is the room that a card needs for its inputs. */
function pagesOf(input: unknown, taken: number): object[][] {
  const pages: object[][] = []
  let room = 0
  for (const block of fieldsOf(input).flatMap(fieldBlocks)) {
    const { length } = JSON.stringify(block)
    if (length > room) {
      pages.push([])
      room = PAGE_LENGTH - taken
    }
    pages.at(-1)?.push(block)
    room -= length
  }
  return pages.length > 0 ? pages : [[plain(words.NO_ARGUMENTS, small)]]
}

/** The client writes the time in its reader's zone and language. It takes no milliseconds. */
function expiry(expiresAt: string): object {
  const time = expiresAt.replace(/\.\d+Z$/, 'Z')
  const text = words.expires(`{{DATE(${time}, SHORT)}}`, `{{TIME(${time})}}`)
  return { type: 'TextBlock', text, wrap: true, spacing: 'None', ...small }
}

function button(title: string, data: object, isTeams: boolean): object {
  const submit = { type: 'Action.Submit', title, data }
  // Web Chat does not send the invoke that `Action.Execute` needs.
  return isTeams ? { type: 'Action.Execute', title, verb: APPROVAL_VERB, data, fallback: submit } : submit
}

/** A denial's reason gives way to an editable field of that name. */
const reasonIdOf = ({ fields }: ApprovalReply): string =>
  fields?.some(({ name }) => name === 'reason') ? 'denialReason' : 'reason'

/** The data names the thread, because people click in another conversation. A client adds the inputs to it. */
function buttonsOf(request: ApprovalReply, isTeams: boolean): object[] {
  const { threadId, executionId, revision, form, purpose, isForGroup, requestedBy } = request
  const own = (action: string): object => ({ turnkeep: { action, threadId, executionId } })
  if (form) return [button(words.BUTTONS.submit, own('submit'), isTeams)]
  const withdraw = button(words.BUTTONS.withdraw, own('withdraw'), isTeams)
  if (purpose === 'asker') return [withdraw]
  const reasonId = reasonIdOf(request)
  const seen = (revision ?? reasonId !== 'reason') && { turnkeep: { revision, reasonId } }
  const decision = (approved: boolean): object => ({ verb: APPROVAL_VERB, threadId, executionId, approved, ...seen })
  const buttons = [
    button(words.BUTTONS.approve, decision(true), isTeams),
    button(words.BUTTONS.deny, decision(false), isTeams),
  ]
  return isForGroup && requestedBy ? [...buttons, withdraw] : buttons
}

function inputsOf(request: ApprovalReply, refused?: Refused): object[] {
  const { fields = [], form, outcome, purpose } = request
  if (outcome || purpose === 'asker') return []
  if (form) return inputBlocks(fields, true, refused)
  const reason = { kind: 'text', name: reasonIdOf(request), label: words.REASON_LABEL, maxLength: MAX_REASON } as const
  const lead = fields.length > 0 ? [plain(words.MAY_EDIT, small)] : []
  return [...lead, ...inputBlocks([...fields, reason], false, refused)]
}

function footOf(approval: ApprovalReply, verdict?: string): object[] {
  const { requestedBy, repeatsUnknown, expiresAt, approvalsNeeded, approvalsGiven = 0, outcome } = approval
  const asker = requestedBy ? [plain(visible(words.askedBy(requestedBy.name || requestedBy.id)), small)] : []
  const changed = approval.revision ? [plain(visible(words.changedBy(approval.changedBy?.name)), small)] : []
  if (outcome) {
    const color = COLORS[outcome.decision] ?? 'Default'
    const reason = outcome.reason ? linesOf(visible(outcome.reason), {}) : []
    return [
      ...asker,
      ...changed,
      plain(visible(verdict ?? words.outcomeOf(outcome)), { weight: 'Bolder', color }),
      ...reason,
    ]
  }
  return [
    ...(repeatsUnknown ? [plain(words.REPEAT_WARNING, { color: 'Attention' })] : []),
    ...(approvalsNeeded ? [plain(words.approvalCount(approvalsNeeded, approvalsGiven))] : []),
    ...asker,
    ...changed,
    ...(approval.form?.neverExpires ? [] : [expiry(expiresAt)]),
  ]
}

function formCard(request: ApprovalReply, isTeams: boolean, verdict?: string, refused?: Refused): object {
  const { form, outcome, purpose } = request
  const body = [
    ...(purpose === 'reminder' && !outcome ? [plain(words.REMINDER, { ...small, weight: 'Bolder' })] : []),
    // A client would read two braces as the start of a date.
    plain(form?.text.replace(/(?<=[{$])\{/g, ' {') ?? '', { weight: 'Bolder' }),
    ...inputsOf(request, refused),
    ...footOf(request, verdict),
  ]
  return { type: 'AdaptiveCard', version: '1.4', body, ...(!outcome && { actions: buttonsOf(request, isTeams) }) }
}

/**
 * Arguments too long for one message take several cards, since nobody should approve what they cannot see. The last
 * has the buttons, or the outcome: in the words of `verdict`, if that is given.
 */
export function approvalCards(
  approval: ApprovalReply,
  isTeams: boolean,
  verdict?: string,
  refused?: Refused,
): object[] {
  if (approval.form) return [formCard(approval, isTeams, verdict, refused)]
  const { summary, outcome, fields = [] } = approval
  return pagesOf(approval.input, Math.min(JSON.stringify(fields).length * 2, PAGE_LENGTH / 2)).map(
    (items, index, { length }) => {
      const isLast = index === length - 1
      const body = [
        plain(visible(words.titleOf(approval, index + 1, length)), { weight: 'Bolder', size: 'Medium' }),
        ...(index === 0 && summary ? [plain(visible(summary))] : []),
        { type: 'Container', style: 'emphasis', items },
        ...(isLast ? [...inputsOf(approval, refused), ...footOf(approval, verdict)] : []),
      ]
      const actions = buttonsOf(approval, isTeams)
      return { type: 'AdaptiveCard', version: '1.4', body, ...(isLast && !outcome && { actions }) }
    },
  )
}
