// A group whose turns are stopped and interrupted, with an archive behind `afterTurn`.
const { createAgent, stepsOf } = require('./chat/agent')
const { build } = require('../world/build')
const { Conversation } = require('./chat/conversation')
const { answer } = require('./chat/model')
const { SECOND, MINUTE, DAY } = require('../world/timeline')

const GROUP = build.threadIdFor('simulation', 'group')
const VERBS = ['chat', 'ponder', 'flaky', 'pay', 'wire', 'grant', '/page', 'carry']

const stoppingAgent = (host, _edition, agent = createAgent(host)) => ({
  ...agent,
  // Its effect carries the key, and it lasts long enough for a stop to meet its replay.
  tools: { ...agent.tools, carry: { ...agent.tools.wire, replay: 'safe' } },
  whenBusy: 'interrupt',
  contextTokens: 100_000,
  afterTurn: ({ turn, events }) =>
    host.call('archive', `turn ${turn}`, () => host.world.on.archive(turn, events), {
      takesMs: turn % 3 === 0 ? 40 * SECOND : 100,
    }),
})

class Stops extends Conversation {
  /** The jobs that a stop named, and those for which it was answered with true. */
  named = new Set()
  stopped = new Set()
  archived = []
  problems = []
  #mark

  constructor(world) {
    super(world)
    const { on } = world
    Object.assign(on, {
      head: (head) => this.#watch(head),
      send: (to, reply) => (this.delivered.push({ to, reply }), {}),
      effectBegins: () => undefined,
      effect: (effect) => this.effects.push(effect),
      archive: (turn, events) => {
        if (turn === 2 && on.attempt('archive') <= 6) throw new build.Unreachable('The archive is down.')
        this.archived.push({ turn, events })
      },
    })
  }

  /** From the commit of its stop on, a turn may only end. */
  #watch({ turn, executions }) {
    const mark = turn?.isStopped && {
      turn: turn.number,
      started: executions.filter(({ status }) => status === 'inFlight').map(({ id, attempts }) => `${id} ${attempts}`),
    }
    if (mark && this.#mark?.turn === mark.turn && mark.started.some((call) => !this.#mark.started.includes(call))) {
      this.problems.push(`a call started in turn ${mark.turn} after its stop`)
    }
    this.#mark = mark
  }

  async #send(verb, id) {
    const job = `j${this.inputs.size + 1}`
    const text = `${verb} ${job}`
    this.inputs.set(job, { text })
    const conversation = { channelId: 'simulation', conversationId: 'group', isGroup: true }
    const input = { threadId: GROUP, id: job, kind: 'message', body: { text }, user: { id } }
    await this.insist((engine) =>
      engine.submit({ ...input, conversation, address: { to: 'group' } }, { runForMs: 8000 }),
    )
  }

  async #stop(job) {
    this.named.add(job)
    const key = build.inputKey(job)
    const { value } = await this.insist((engine) => engine.cancel(GROUP, { input: key, by: 'operator' }))
    if (value) this.stopped.add(job)
  }

  async hold() {
    const { between, oneIn, pick } = this.world.chance
    const pause = () => this.time.sleep(pick([0, between(0, 600), between(0, 3 * SECOND), between(0, MINUTE)]))
    await this.meetApprover()
    for (let left = between(3, 6); left > 0; left--) {
      void this.#send(pick(VERBS), pick(['ann', 'ann', 'bob']))
      await pause()
      if (oneIn(2)) void this.#stop(`j${this.inputs.size}`)
      await pause()
    }
    await this.time.sleep(2 * DAY)
  }

  async brokenPromises() {
    const { world } = this
    // A host that stands still outlasts the hook's minute.
    const hasStalled = world.faults.some(({ kind }) => kind.startsWith('stall'))
    world.surprises = world.surprises.filter(
      (text) => !(/^afterTurn.failed: .*TimeoutError/.test(text) && world.excuse('afterTurnStalled', hasStalled)),
    )
    const threads = world.observer()
    const turns = (await threads.turns(GROUP, { limit: 1000 })).items.map(({ turn, events }) => {
      const of = (type) => events.map(({ event }) => event).filter((event) => event.type === type)
      const [input] = of('input')
      return {
        turn,
        events,
        of,
        input,
        end: of('turnEnd')[0],
        job: input.kind === 'message' && input.text.split(' ')[1],
      }
    })
    const history = (await threads.messages(GROUP, { limit: 1000 })).items.map(({ content }) => content)
    const executions = (await threads.executions(GROUP, { limit: 1000 })).items
    const problems = [...this.problems, ...this.#ofStops(turns, history, executions), ...this.#ofArchive(turns)]
    return problems.map((text) => `Stops: ${text}.`)
  }

  *#ofStops(turns, history, executions) {
    for (const [job, { text }] of this.inputs) {
      const own = turns.filter((turn) => turn.job === job)
      // A handler runs again once the step that ended its turn is settled.
      const reruns = own.slice(0, -1).filter(({ of }) => of('error').at(-1)?.code === 'step_outcome_unknown')
      if (own.length - reruns.length !== 1) yield `"${text}" had ${own.length} turns`
    }
    for (const { turn, job, input, end, of } of turns) {
      const isCommand = input.text.startsWith('/')
      if (!end) yield `turn ${turn} never finished`
      const failure = end?.status === 'failed' && of('error').at(-1).code
      if (failure && !this.excusesFailure(failure, { steps: stepsOf(job, turns, executions) }))
        yield `turn ${turn} ended with ${failure}`
      if (this.stopped.has(job) && !end?.stopped) yield `turn ${turn} went on after its stop`
      if (!end?.stopped) continue
      if (end.stopped === 'operator' && !this.named.has(job)) yield `turn ${turn} was hit by another's stop`
      const isFollowed = turns.some((t) => t.turn > turn && t.job && t.input.user.id === input.user.id)
      if (end.stopped === 'interrupt' && (isCommand || !job || !isFollowed))
        yield `turn ${turn} was interrupted wrongly`
      if (!isCommand && !history.includes(input.text)) yield `turn ${turn} is not in the history`
      const said = of('text').map(({ text }) => text)
      if (said.some((text) => !text.startsWith('Stopped.'))) yield `turn ${turn} was stopped, and answered`
      for (const text of said) {
        if (!this.delivered.some(({ reply }) => reply.text === text)) yield `"${text}" was never delivered`
      }
      for (const { id, toolName, approval } of executions.filter((execution) => execution.turn === turn)) {
        const ran = toolName !== 'look' && this.effects.some(({ key }) => key === id)
        if (ran && end.stopped === 'operator' && !said.join().includes(`"${toolName}"`))
          yield `nobody was told of ${toolName} in turn ${turn}`
        if (approval && this.delivered.some(({ reply }) => reply.executionId === id))
          yield `turn ${turn} was stopped, and asked for approval`
      }
    }
    for (const { id, toolName, status } of executions) {
      const runs = this.effects.filter(({ key }) => key === id).length
      const allowed = { completed: [1], unknown: [0, 1], failed: [0], denied: [0] }[status] ?? []
      const isRight = toolName === 'look' || allowed.includes(toolName === 'carry' ? Math.min(runs, 1) : runs)
      if (!isRight) yield `${toolName} ran ${runs} times, and the ledger says ${status}`
    }
  }

  *#ofArchive(turns) {
    const firsts = [...new Set(this.archived.map(({ turn }) => turn))]
    if (String(firsts) !== String(turns.map(({ turn }) => turn)))
      yield `afterTurn took ${firsts} of ${turns.length} turns`
    for (const { turn, events } of this.archived) {
      if (events.length !== turns[turn - 1].events.length) yield `afterTurn got a part of turn ${turn}`
    }
    if (this.archived.length > turns.length && !this.world.excuse('repeatedDelivery', this.world.faults.length > 0))
      yield 'afterTurn was repeated with no fault'
  }
}

/** It has no acts of its own: chance decides who says what, and what is stopped. */
module.exports = { People: Stops, acts: {}, world: { cast: { createAgent: stoppingAgent, answer } } }
