import type { User } from '../../../engine/door/door'
import type { ApprovalReply } from '../../../engine/ports'
import { fieldsOf, visible, type Field } from './argument-fields'

export const ADAPTIVE_CARD = 'application/vnd.microsoft.card.adaptive'
export const APPROVAL_VERB = 'turnkeep.approval'

/** Of a message's 40,000 units, this much may be arguments. */
const PAGE_LENGTH = 30_000
const REPEAT_WARNING = 'An earlier call of this tool may already have taken effect. Approving runs it again.'

/** A `TextRun` is the one element whose text is not read as Markdown. */
const plain = (text: string, style?: object, block?: object): object => ({
  type: 'RichTextBlock',
  inlines: [{ type: 'TextRun', text, ...style }],
  ...block,
})

const small = { isSubtle: true, size: 'Small' }
const nameOf = ({ id, name }: User): string => name || id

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

function pagesOf(input: unknown): object[][] {
  const pages: object[][] = []
  let room = 0
  for (const block of fieldsOf(input).flatMap(fieldBlocks)) {
    const { length } = JSON.stringify(block)
    if (length > room) {
      pages.push([])
      room = PAGE_LENGTH
    }
    pages.at(-1)?.push(block)
    room -= length
  }
  return pages.length > 0 ? pages : [[plain('It takes no arguments.', small)]]
}

/** One sentence on how a request ended. */
export function outcomeOf({ decision, by = [] }: NonNullable<ApprovalReply['outcome']>, lead?: string): string {
  if (decision === 'expired') return 'This request has expired. Nothing was done.'
  if (decision === 'withdrawn') return 'This request was withdrawn. Nothing was done.'
  const verdict = lead ? `${lead} ${decision}` : { approved: 'Approved', denied: 'Denied' }[decision]
  const isNamed = by.length > 0 && by.every(({ name }) => name)
  return isNamed ? `${verdict} by ${by.map(nameOf).join(' and ')}.` : `${verdict}.`
}

/** The client writes the time in its reader's zone and language. It takes no milliseconds. */
function expiry(expiresAt: string): object {
  const time = expiresAt.replace(/\.\d+Z$/, 'Z')
  const text = `Expires {{DATE(${time}, SHORT)}} at {{TIME(${time})}}`
  return { type: 'TextBlock', text, wrap: true, spacing: 'None', ...small }
}

/** The data names the thread, because an approver clicks in another conversation. */
function button(title: 'Approve' | 'Deny', { threadId, executionId }: ApprovalReply, isTeams: boolean): object {
  const data = { verb: APPROVAL_VERB, threadId, executionId, approved: title === 'Approve' }
  const submit = { type: 'Action.Submit', title, data }
  // Web Chat does not send the invoke that `Action.Execute` needs.
  return isTeams ? { type: 'Action.Execute', title, verb: APPROVAL_VERB, data, fallback: submit } : submit
}

function footOf(approval: ApprovalReply, verdict?: string): object[] {
  const { requestedBy, repeatsUnknown, expiresAt, approvalsNeeded, approvalsGiven = 0, outcome } = approval
  const asker = requestedBy ? [plain(visible(`Asked by ${nameOf(requestedBy)}`), small)] : []
  if (outcome) {
    const color = { approved: 'Good', denied: 'Attention', expired: 'Default', withdrawn: 'Default' }[outcome.decision]
    return [...asker, plain(visible(verdict ?? outcomeOf(outcome)), { weight: 'Bolder', color })]
  }
  return [
    ...(repeatsUnknown ? [plain(REPEAT_WARNING, { color: 'Attention' })] : []),
    ...(approvalsNeeded ? [plain(`Needs ${approvalsNeeded} approvals, and has ${approvalsGiven}`)] : []),
    ...asker,
    expiry(expiresAt),
  ]
}

/**
 * Arguments too long for one message take several cards, since nobody should approve what they cannot see. The last
 * has the buttons, or the outcome: in the words of `verdict`, if that is given.
 */
export function approvalCards(approval: ApprovalReply, isTeams: boolean, verdict?: string): object[] {
  const { toolName, displayName, summary, outcome } = approval
  const tool = displayName ? `${displayName} (${toolName})` : toolName
  return pagesOf(approval.input).map((items, index, { length }) => {
    const isLast = index === length - 1
    const title = `${isLast && !outcome ? 'Approval needed' : 'Approval'}${length > 1 ? ` (part ${index + 1} of ${length})` : ''}`
    const body = [
      plain(visible(`${title}: ${tool}`), { weight: 'Bolder', size: 'Medium' }),
      ...(index === 0 && summary ? [plain(visible(summary))] : []),
      { type: 'Container', style: 'emphasis', items },
      ...(isLast ? footOf(approval, verdict) : []),
    ]
    const actions = [button('Approve', approval, isTeams), button('Deny', approval, isTeams)]
    return { type: 'AdaptiveCard', version: '1.4', body, ...(isLast && !outcome && { actions }) }
  })
}
