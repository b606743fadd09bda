import { randomUUID } from 'node:crypto'
import type { Activity } from './connector'

export const appId = '5c1d0b5e-7a42-4f0b-9d55-0e6f3b1c2a90'
export const tenantId = '0a6f4c1e-93d7-4b2a-8c55-d41e7f20b6c3'
export const bot = { id: `28:${appId}`, name: 'Help Desk' }

let clock = Date.now()
const opaque = (length: number) => randomUUID().repeat(4).slice(0, length)

export const person = (name: string) => ({ id: `29:1${opaque(86)}`, name, aadObjectId: randomUUID() })

/** Builds one Teams conversation's activities, with the fields that Teams adds to them. */
export function teamsChat(serviceUrl: string, type = 'personal', user = person('Test User'), id?: string) {
  const channel = `19:${opaque(32)}@thread.tacv2`
  id ??=
    { personal: `a:1${opaque(128)}`, channel: `${channel};messageid=${clock++}` }[type] ?? `19:${opaque(32)}@thread.v2`
  const tenant = { id: tenantId }
  const activity = (fields: Activity): Activity => ({
    id: `f:${randomUUID()}`,
    timestamp: new Date().toISOString(),
    channelId: 'msteams',
    serviceUrl,
    from: user,
    conversation: { ...(type !== 'personal' && { isGroup: true }), conversationType: type, tenantId, id },
    recipient: bot,
    channelData: type === 'channel' ? { teamsChannelId: channel, channel: { id: channel }, tenant } : { tenant },
    locale: 'en-GB',
    ...fields,
  })
  const clientInfo = { type: 'clientInfo', locale: 'en-GB', country: 'GB', platform: 'Web', timezone: 'Europe/London' }
  const message = (text: string | undefined, fields: Activity = {}) =>
    activity({
      type: 'message',
      id: String(clock++),
      text,
      textFormat: 'plain',
      attachments: text ? [{ contentType: 'text/html', content: `<p>${text}</p>` }] : undefined,
      entities: [clientInfo],
      ...fields,
    })
  return {
    id,
    user,
    activity,
    message,
    /** `@` in the text stands for the bot's mention. */
    mention(text: string, fields: Activity = {}) {
      const entities = [{ type: 'mention', text: `<at>${bot.name}</at>`, mentioned: bot }, clientInfo]
      return message(text.replace('@', entities[0].text), { entities, ...fields })
    },
    invoke: (name: string, value: unknown, fields: Activity = {}) =>
      activity({ type: 'invoke', name, value, ...fields }),
    installed: () => [
      activity({ type: 'installationUpdate', action: 'add' }),
      activity({ type: 'conversationUpdate', membersAdded: [{ id: user.id }, { id: bot.id }] }),
    ],
    removed: () => activity({ type: 'installationUpdate', action: 'remove' }),
  }
}

/** Microsoft 365 Copilot calls a person's chat a group chat, and gives no name for them. */
export function copilotChat(serviceUrl: string, user = person('')) {
  const chat = teamsChat(serviceUrl, 'groupChat', user)
  const channelData = { tenant: { id: tenantId }, productContext: 'COPILOT' }
  const entities = [
    { type: 'mention', mentioned: bot },
    { type: 'ProductInfo', id: 'COPILOT' },
  ]
  return {
    ...chat,
    message: (text: string, fields: Activity = {}) =>
      chat.message(text, { channelData, entities, attachments: undefined, ...fields }),
    invoke: (name: string, value: unknown, fields: Activity = {}) =>
      chat.invoke(name, value, { channelData, ...fields }),
  }
}

export function webChat(serviceUrl: string, user: Activity = { id: `dl_${randomUUID()}`, name: '', role: 'user' }) {
  const id = `${opaque(22)}-eu`
  const recipient = { id: 'help-desk@Xk3vQ9', name: bot.name }
  let sequence = 0
  const activity = (fields: Activity): Activity => ({
    id: `${id}|${String(sequence++).padStart(7, '0')}`,
    timestamp: new Date().toISOString(),
    channelId: 'webchat',
    serviceUrl,
    from: user,
    conversation: { id },
    recipient,
    ...fields,
  })
  return {
    id,
    user,
    activity,
    message: (text: string | undefined, fields: Activity = {}) =>
      activity({
        type: 'message',
        text,
        textFormat: 'plain',
        channelData: { clientActivityID: opaque(24) },
        ...fields,
      }),
    opened: () => [
      activity({ type: 'conversationUpdate', from: { id }, membersAdded: [recipient] }),
      activity({ type: 'conversationUpdate', membersAdded: [user] }),
    ],
  }
}
