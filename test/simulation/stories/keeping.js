// What must outlast cleanup, and what must not outlast an erasure: files, unsettled calls, and a group member's data.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const RETENTION_DAYS = 10

function createAgent() {
  const execute = (_input, { inProgress }) => inProgress({}, { dueInSeconds: 60 })
  const tools = { order: { inputSchema: z.object({}), replay: 'safe', timeoutSeconds: 3, execute } }
  return { tools, agents: { clerk: { description: 'Orders.', tools, timeoutSeconds: 5 } } }
}

/** A message names the tool to call. */
function decide({ messages, tools }) {
  const { role, content } = messages.at(-1)
  return role === 'user' && tools[content] ? call([content], { task: 'order' }) : say('Fine.')
}

class Keepers extends People {
  problems = []
  #names = 0

  newChat(more) {
    const conversationId = `c${++this.#names}`
    return { threadId: threadOf(conversationId), conversation: { channelId: 'simulation', conversationId, ...more } }
  }

  async say(chat, id, body, more) {
    const submission = { ...chat, id, kind: 'message', body: { meta: {}, ...body }, ...more }
    await this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND }))
    await this.time.sleep(HOUR)
  }

  async cleanUpAfter(...days) {
    for (const wait of days) {
      await this.time.sleep(wait * DAY + HOUR)
      while ((await this.insist((engine) => engine.cleanup())).value.failures > 0) await this.time.sleep(MINUTE)
    }
  }

  /** Each act ends before the next begins, since the days of cleanup that follow one would expire another's thread. */
  async hold(acts) {
    for (const { act } of acts) await act(this).catch((error) => this.world.surprises.push(error.stack))
  }

  brokenPromises() {
    return this.problems.map((text) => `Keeping: ${text}.`)
  }
}

const lateResult = (tool) => async (people) => {
  const chat = people.newChat()
  await people.say(chat, 'order', { text: tool })
  const firstCall = async (threadId) => (await people.world.observer().executions(threadId)).items[0]
  let order = await firstCall(chat.threadId)
  if (order?.childThreadId) order = await firstCall(order.childThreadId)
  // Faults may have ended the turn before it ordered.
  if (!['waiting', 'unknown'].includes(order?.status)) return
  await people.cleanUpAfter(RETENTION_DAYS, 1)
  const { refusal } = await people.insist((engine) => engine.completeOperation(order.operationId, { result: 'sent' }))
  if (refusal) return people.problems.push(`a late result got ${refusal}`)
  await people.time.sleep(HOUR)
  await people.cleanUpAfter(RETENTION_DAYS, RETENTION_DAYS)
  if (await people.world.observer().get(chat.threadId)) people.problems.push('a settled thread outlived its retention')
}

const acts = {
  /** It is sent, and sent again to regenerate the answer. */
  async file(people) {
    const chat = people.newChat()
    const data = chat.threadId.repeat(100)
    const messages = [{ role: 'user', content: [{ type: 'file', mediaType: 'text/plain', data }] }]
    await people.say(chat, 'hello', { text: 'hello' })
    await people.say(chat, 'file', { text: '', messages })
    await people.say(chat, 'again', { text: '', messages }, { replaces: build.inputKey('file') })
    await people.cleanUpAfter(1, 1, 1)

    const { storage } = people.world
    const stored = JSON.stringify(await storage.read((await storage.list(build.itemsPrefix(chat.threadId))).keys))
    const copies = stored.split(data).length - 1
    if (copies !== 1) people.problems.push(`a file is stored ${copies} times`)
    if ((await people.turnsIn(chat.threadId)).some(({ failure }) => failure)) return
    const { items } = await people.world.observer().messages(chat.threadId)
    const said = items.map(({ content }) => (content[0].data === data ? 'the file' : content))
    if (String(said) !== 'hello,Fine.,the file,Fine.') people.problems.push(`the history holds ${said}`)
  },
  operation: lateResult('order'),
  childOperation: lateResult('clerk'),
  async groupMember(people) {
    const { world } = people
    const chat = people.newChat({ isGroup: true })
    const ids = [`29:${chat.threadId}`, `entra-${chat.threadId}`]
    await people.say(chat, 'hi', { text: 'hi' }, { user: { id: ids[0], aadObjectId: ids[1] } })
    await world.storage.write(Object.fromEntries(ids.map((id) => [`users/${id}/note`, {}])))
    const id = world.chance.pick(ids)
    await people.insist(({ threads, controls: { usage } }, { storage }) =>
      build.erasePerson({ threads, usage, threadStorage: storage, dataStorage: storage }, id, () => undefined),
    )
    const { keys } = await world.storage.list('users/')
    if (keys.length > 0) people.problems.push(`${keys} outlived an erasure`)
  },
}

module.exports = {
  People: Keepers,
  acts,
  longestFaultMs: 11 * MINUTE,
  world: { cast: { createAgent, answer: modelOf(decide) }, engine: { threadRetentionDays: RETENTION_DAYS } },
}
