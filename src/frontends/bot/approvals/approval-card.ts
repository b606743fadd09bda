import type { Reply } from '../../../record/head'
import type { ToolExecution } from '../../../record/views'
import { TEAMS } from '../activity'
import { cutOf } from '../outgoing/split-text'

type Approval = Extract<Reply, { kind: 'approval' }>

export const ADAPTIVE_CARD = 'application/vnd.microsoft.card.adaptive'
export const APPROVAL_VERB = 'turnkeep.approval'

/** Arguments too long for one message take several cards, since nobody should approve what they cannot see. */
export function approvalCards(approval: Approval, channelId: string): object[] {
  const pages = pagesOf(approval.input)
  return pages.map((page, index) => {
    const part = pages.length > 1 ? ` (part ${index + 1} of ${pages.length})` : ''
    const body = [
      heading(`Approval needed${part}`, approval),
      ...(index === 0 ? summaryOf(approval.summary) : []),
      page,
    ]
    if (index < pages.length - 1) return card(body)
    const { requestedBy, repeatsUnknown, expiresAt, approvalsNeeded, approvalsGiven = 0 } = approval
    const notes = [
      ...(repeatsUnknown ? [plain(repeatWarning, { color: 'Attention' })] : []),
      ...(approvalsNeeded ? [plain(`Needs ${approvalsNeeded} approvals, and has ${approvalsGiven}`)] : []),
      ...(requestedBy ? [plain(`Asked by ${visible(requestedBy.name ?? requestedBy.id)}`, { isSubtle: true })] : []),
      plain(`Expires ${new Date(expiresAt).toUTCString()}`, { isSubtle: true }),
    ]
    const actions = [button('Approve', approval, channelId), button('Deny', approval, channelId)]
    return { ...card([...body, ...notes]), actions }
  })
}

/** Takes the place of the card that was clicked. */
export function decidedCard(execution: ToolExecution, outcome: string): object {
  const [page, ...more] = pagesOf(execution.input)
  return card([heading('Approval', execution), ...(page && more.length === 0 ? [page] : []), plain(visible(outcome))])
}

const summaryOf = (summary: string | undefined): object[] => (summary ? [plain(visible(summary))] : [])

const repeatWarning = 'An earlier call with the same arguments may already have taken effect. Approving runs it again.'

const card = (body: object[]): object => ({ type: 'AdaptiveCard', version: '1.4', body })

/** A `TextRun` is the one element whose text is not read as Markdown. */
const plain = (text: string, style?: object): object => ({
  type: 'RichTextBlock',
  inlines: [{ type: 'TextRun', text, ...style }],
})

function heading(title: string, { toolName, displayName }: { toolName: string; displayName?: string }): object {
  return plain(visible(`${title}: ${displayName ? `${displayName} (${toolName})` : toolName}`), { weight: 'Bolder' })
}

function pagesOf(input: unknown): object[] {
  const pages: object[] = []
  for (let rest = visible(JSON.stringify(input ?? null, null, 2)); rest !== '';) {
    const cut = cutOf(rest)
    pages.push(plain(rest.slice(0, cut), { fontType: 'Monospace' }))
    rest = rest.slice(cut)
  }
  return pages
}

/**
 * Writes as JSON escapes what a client would act on or not show: the `{{` of a date function, the `${` of a template,
 * and invisible or direction-changing characters. JSON that has been through this parses to the same value.
 */
function visible(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  const hidden = /(?<=[{$])\{|[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu
  return text.replace(hidden, (found) => found.split('').map(escape).join(''))
}

/** The data names the thread, because an approver clicks in another conversation. */
function button(title: 'Approve' | 'Deny', { threadId, executionId }: Approval, channelId: string): object {
  const data = { verb: APPROVAL_VERB, threadId, executionId, approved: title === 'Approve' }
  const submit = { type: 'Action.Submit', title, data }
  // Web Chat does not send the invoke that `Action.Execute` needs.
  if (channelId !== TEAMS) return submit
  return { type: 'Action.Execute', title, verb: APPROVAL_VERB, data, fallback: submit }
}
