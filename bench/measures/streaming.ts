// The time to the first word that a person sees, late in a conversation.
import { randomUUID } from 'node:crypto'
import { withApps, type App } from '../rig/apps'
import { chatEvents } from '../rig/clients'
import { unique } from '../rig/model-script'
import { interleaved, repeat, samplesOf } from '../rig/sampling'
import { QUESTION, type Chat } from '../rig/stack'
import { timeRow, type Measure } from '../table'

const TURN = samplesOf(200, 20)

async function overHttp({ host }: App, id: string) {
  const startedAt = performance.now()
  let ms: number
  for await (const { type } of chatEvents(host, id, [{ type: 'text', text: unique(QUESTION) }])) {
    if (type === 'text-delta') ms ??= performance.now() - startedAt
  }
  if (ms === undefined) throw new Error('The stream had no text.')
  return ms
}

async function inTeams(app: App, chat: Chat, fields: object) {
  const startedAt = performance.now()
  const shown = chat.next(({ text }) => text).then(() => performance.now() - startedAt)
  await app.say(chat, QUESTION, fields)
  return shown
}

export const streaming: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep', 'streamingSdkBot'],
    async (...apps) => {
      const chats = apps.map(stack.chat)
      const web = apps.map((app) => overHttp.bind(undefined, app, randomUUID()))
      await repeat(TURN - 4, () => Promise.all(apps.flatMap((app, n) => [app.say(chats[n]), web[n]()])))
      stack.setLatency(10)
      stack.modelMs = 300

      stack.modelDoes = { chunkDelayMs: 1 }
      const [ours, theirs] = await interleaved(samplesOf(11, 3), web)
      // Long enough for Turnkeep to open a stream in Teams.
      stack.modelDoes = { chunkDelayMs: 6 }
      const teams = apps.map((app, n) => () => inTeams(app, chats[n], n > 0 ? { value: { streamed: true } } : {}))
      const [oursInTeams, theirsInTeams] = await interleaved(samplesOf(4, 2), teams)
      return [
        timeRow(`Time to the first streamed word at turn ${TURN}, against the streaming SDK bot`, ours, theirs, 1),
        timeRow('– in Teams', oursInTeams, theirsInTeams, 1),
      ]
    },
    { TURN_LEASE_SECONDS: '3600' },
  )
