// A channel like Teams: it streams, edits cards, takes ratings, opens chats, serves and takes files, and refuses some replies.
const { z } = require('zod')
const { createAgent } = require('./chat/agent')
const { build } = require('../world/build')
const { Conversation, THREAD } = require('./chat/conversation')
const { answer } = require('./chat/model')
const { SECOND, MINUTE, DAY } = require('../world/timeline')

const VERBS = ['chat', 'ponder', 'pay', 'wire', 'vote', 'ignore', 'refused', 'file', 'chart']
const FILE = `PK\x03\x04${'x'.repeat(3000)}`
const personOf = (id) => (id.startsWith('boss') ? { id: 'boss', aadObjectId: 'boss-in-entra' } : { id })

/** One chunk, soon after the turn begins. The rest of a real stream stores nothing. */
function liveOf(host, turn) {
  let { stream } = turn
  let [held, closed, request] = [false, false, undefined]
  async function begin() {
    stream = await host.call('connector', 'begin stream', () => host.world.on.beginStream())
    host.world.on.streamSaved(stream, await turn.onStream(stream))
  }
  host.clock.sleep(100).then(() => {
    if (!stream && !held && !closed) request = begin().catch(() => undefined)
  })
  return {
    update() {},
    hold: async () => ((held = true), await request, stream),
    resume: () => (held = false),
    close: () => (closed = true),
  }
}

const channelOf = (host) => ({
  render: async (reply, _address, readFile) => [
    {
      body: reply.upload ? { ...reply, base64: await readFile(reply) } : reply,
      keepsId: reply.ai || reply.kind === 'approval',
    },
  ],
  send: ({ to }, reply, { target }) =>
    host.call('connector', `send ${reply.kind}`, () => host.world.on.send(to, reply, target)),
  live: async (_address, turn) => liveOf(host, turn),
  openChat: (_from, { id }) => {
    const user = personOf(id)
    const chat = { conversation: { channelId: 'simulation', conversationId: user.id, user }, address: { to: user.id } }
    return host.call('connector', `open ${id}`, () => chat).catch(() => undefined)
  },
  download: () =>
    host.call('connector', 'download', () => ({ bytes: Buffer.from(FILE), mediaType: 'application/zip' })),
})

class Teams extends Conversation {
  /** By id, each as it now stands. */
  messages = new Map()
  /** The ids of streams and of cards that a stored head has held. One that a crash kept from there cannot be reached. */
  stored = new Set()
  openStreams = new Set()
  ratings = []
  problems = []
  #ids = 0

  constructor(world) {
    super(world)
    Object.assign(world.on, {
      head: (head) => this.#watch(head),
      send: (to, reply, target) => this.#take(to, reply, target),
      beginStream: () => this.#beginStream(),
      streamSaved: (id, isSaved) => isSaved || this.openStreams.delete(id),
      effectBegins: () => undefined,
      effect: (effect) => this.effects.push(effect),
    })
  }

  #watch({ turn, executions, unsent }) {
    const cards = [...executions.flatMap(({ cardIds }) => cardIds), ...unsent.map(({ editedCardId }) => editedCardId)]
    for (const id of [turn?.streamId, ...cards]) this.stored.add(id)
  }

  /** With no fault, every one is within reach. */
  #isOwed(id) {
    return this.stored.has(id) || !this.world.excuse('idNeverStored', this.world.faults.length > 0)
  }

  /** A worker that has stood still may send what it had in hand after the thread has moved on. */
  get #hasStalled() {
    return this.world.excuse(
      'stalledSender',
      this.world.faults.some(({ kind }) => /^stall|^late/.test(kind)),
    )
  }

  #beginStream() {
    const isAlone = ![...this.openStreams].some((id) => this.#isOwed(id))
    if (!isAlone && !this.#hasStalled) this.problems.push('a second stream began while one was open')
    const id = `stream ${++this.#ids}`
    this.openStreams.add(id)
    return id
  }

  #take(to, reply, target) {
    if (reply.text?.includes('(refused)')) throw new build.DeliveryError('refused', 'The channel answered 413.')
    const id = target ?? `message ${++this.#ids}`
    this.messages.set(id, reply)
    this.openStreams.delete(reply.stream)
    if (reply.kind === 'approval' && !target) void this.#click(to, reply)
    if (reply.kind === 'file' && !reply.upload) void this.#accept(reply)
    if (reply.ai) void this.#rate(id, reply.text)
    return { id }
  }

  async #click(id, { executionId, input }) {
    if (this.inputs.get(input.job).verb === 'ignore') return
    const { pick, oneIn } = this.world.chance
    await this.time.sleep(pick([0, 0, 2 * SECOND, MINUTE]))
    const approves = !oneIn(3)
    await this.insist((engine) =>
      engine.settle(THREAD, { kind: 'approval', executionId, approved: approves, by: personOf(id) }),
    )
  }

  async #accept(file) {
    await this.time.sleep(this.world.chance.pick([0, 2 * SECOND, MINUTE]))
    const upload = { kind: 'upload', uploadId: file.name, replies: [{ ...file, stream: undefined, upload: {} }] }
    await this.insist((engine) => engine.settle(THREAD, upload))
  }

  async #rate(id, text) {
    await this.time.sleep(this.world.chance.pick([0, 0, MINUTE]))
    const { value } = await this.insist((engine) =>
      engine.rate(THREAD, id, { reaction: 'like', text, user: { id: 'ann' } }, 4 * SECOND),
    )
    if (value) this.ratings.push(text)
    else if (!this.world.excuse('ratingUnmatched', this.world.faults.length > 0))
      this.problems.push(`the rating of "${text}" found no turn`)
  }

  async #send(verb) {
    const job = `j${this.inputs.size + 1}`
    this.inputs.set(job, { verb })
    const [user, address] = [{ id: 'ann' }, { to: 'ann' }]
    const conversation = { channelId: 'simulation', conversationId: 'ann', user }
    const body = {
      text: `${verb} ${job}`,
      ...(verb === 'file' && { attachments: [{ contentType: 'a/b', contentUrl: job }] }),
    }
    const input = { threadId: THREAD, id: job, kind: 'message', body, user, conversation, address }
    await this.insist((engine) => engine.submit(input, { runForMs: 8 * SECOND }))
  }

  async hold() {
    const { between, pick } = this.world.chance
    for (let left = between(3, 6); left > 0; left--) {
      void this.#send(pick(VERBS))
      await this.time.sleep(pick([0, between(0, 3 * SECOND), between(0, MINUTE)]))
    }
    await this.time.sleep(2 * DAY)
  }

  async brokenPromises() {
    const threads = this.world.observer()
    const turns = (await threads.turns(THREAD, { limit: 1000 })).items
    const listed = (await threads.feedback({ limit: 1000 })).items
    for (const { turn, failure } of await this.turnsIn(THREAD)) {
      if (failure && !this.excusesFailure(failure)) this.problems.push(`turn ${turn} ended with ${failure}`)
    }
    let exported = ''
    for await (const piece of await threads.export(THREAD)) exported += piece
    return [...this.problems, ...this.#problemsIn(turns, listed, JSON.parse(exported))].map((text) => `Teams: ${text}.`)
  }

  *#problemsIn(turns, listed, { messages, executions, sentFiles }) {
    const charts = executions.filter(({ toolName, status }) => toolName === 'chart' && status === 'completed')
    if (sentFiles.length !== charts.length) yield `${charts.length} charts left ${sentFiles.length} files`
    const uploads = [...this.messages.values()].filter(({ upload }) => upload)
    for (const { input } of charts) {
      const isSent = uploads.some(({ name, base64 = '' }) => name === input.job && atob(base64) === FILE + name)
      if (!isSent) yield `the chart of ${input.job} never came`
    }
    for (const id of this.openStreams) if (this.#isOwed(id)) yield `${id} was never ended`
    for (const [id, { kind, outcome }] of this.messages) {
      if (kind === 'approval' && !outcome && this.#isOwed(id) && !this.#hasStalled) yield `${id} kept its buttons`
    }
    const said = [...this.messages.values()].map(({ text = '' }) => text)
    for (const { turn, events, feedback = [] } of turns) {
      const texts = events.flatMap(({ event }) => (event.type === 'text' ? event.text : []))
      const isTold = said.some((text) => text.includes('could not be shown') && text.endsWith(`-${turn}`))
      if (texts.some((text) => text.includes('(refused)')) && !isTold) yield `the refusal in turn ${turn} was silence`
      if (feedback.length > 1 || feedback.some(({ text }) => !texts.includes(text)))
        yield `turn ${turn} has a wrong rating`
    }
    for (const text of this.ratings)
      if (!listed.some((rating) => rating.text === text)) yield `the rating of "${text}" is lost`
    for (const { content, files = [] } of messages.filter(({ content }) => /^file j/.test(content))) {
      const isKept = files.length === 1 && atob(files[0].base64) === FILE
      const mayBeLeftOut =
        content.includes('left out') && this.world.faults.some(({ service }) => service === 'connector')
      if (!isKept && !this.world.excuse('fileLeftOut', mayBeLeftOut)) yield `"${content}" lost its file`
    }
  }
}

const chart = {
  ...{ inputSchema: z.object({ job: z.string() }), readOnly: true },
  execute: ({ job }, { attach }) => attach({ name: job, bytes: FILE + job }),
}

function agentOf(host) {
  const agent = createAgent(host)
  return { ...agent, tools: { ...agent.tools, chart }, attachments: { mediaTypes: ['*/*'] }, contextTokens: 100_000 }
}

/** It has no acts of its own: chance decides what is said, and when people click and rate. */
module.exports = { People: Teams, acts: {}, world: { cast: { createAgent: agentOf, answer, channelOf } } }
