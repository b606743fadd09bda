// What Teams refuses in a single message.
import type { Activity } from './connector'

export const MESSAGE_ENTITY = 'https://schema.org/Message'

/** Why Teams would answer 400, or show the message wrongly. */
export function faultOfMessage(activity: Activity, isPersonal: boolean): string | undefined {
  const { text = '', entities = [], attachments = [], suggestedActions } = activity
  const labels = entities.filter(({ type }) => type === MESSAGE_ENTITY)
  const citations = labels[0]?.citation ?? []
  const faults = {
    'two message entities': labels.length > 1,
    'over 20 citations': citations.length > 20,
    'a citation that is too long': citations.some(
      ({ appearance: { name, abstract = '' } }) => !name || name.length > 80 || abstract.length > 160,
    ),
    'over three suggestions': suggestedActions?.actions.length > 3,
    'suggestions beside an attachment': suggestedActions && attachments.length > 0,
    'a mention that is not in the text': entities.some((one) => one.type === 'mention' && !text.includes(one.text)),
    'OAuth in a group': !isPersonal && attachments.some(({ contentType }) => contentType.endsWith('card.oauth')),
    'a time with milliseconds': /\{\{(DATE|TIME)\([^)]*\./.test(JSON.stringify(attachments)),
    "a field of Turnkeep's own": Object.keys(activity).some((name) => name.startsWith('$')),
  }
  return Object.keys(faults).find((name) => faults[name])
}
