// The first seven promises of docs/guarantees.md, checked against what the outside saw and what is stored at the end.
const { isDeepStrictEqual } = require('node:util')
const { createAgent, Money, stepsOf } = require('./agent')
const { build } = require('../../world/build')
const { BY_OPERATOR, THREAD } = require('./conversation')
const { HALF } = require('./model')
const { SECOND, MINUTE } = require('../../world/timeline')

const unique = (list) => [...new Set(list)]
const timeOf = (envelope) => Date.parse(envelope.time)
const PAYING = ['pay', 'wire', 'dawdle', 'vanish', 'grant', 'vote', 'assign', 'settle']

function describeTurn({ turn, finished, events: envelopes }) {
  const of = (type) => envelopes.map(({ event }) => event).filter((event) => event.type === type)
  const [input = {}] = of('input')
  return {
    ...{ turn, finished, envelopes, of, input },
    job: input.kind === 'message' ? input.text.split(' ')[1] : undefined,
    texts: of('text').map(({ text }) => text),
    failure: of('turnEnd')[0]?.status === 'failed' ? of('error').at(-1).code : undefined,
    dueAt: timeOf(envelopes[0]) - (input.waitedMs ?? 0),
    endedAt: timeOf(envelopes.at(-1)),
  }
}

async function readRecord(talk) {
  const { world } = talk
  const threads = world.observer()
  const { state: states } = build.createStores(world.storage, { types: createAgent().types })
  const turns = (await threads.turns(THREAD, { limit: 1000 })).items.map(describeTurn)
  for (const turn of turns) turn.checkpoint = await states.loadCheckpoint(THREAD, String(turn.turn))
  // A handler runs again, on the same message, once an operator has settled the step that ended its turn.
  const endedByStep = (job, before) =>
    turns.some((t) => t.turn < before && t.job === job && t.failure === 'step_outcome_unknown')
  // A turn that has no job, such as a reminder's, may have come of any.
  const isUnheard = (job) => [...talk.inputs].some(([one, input]) => (job ?? one) === one && !input.acknowledgedAt)
  return {
    turns,
    firstTurns: turns.filter(({ job, turn }) => job && !endedByStep(job, turn)),
    executions: (await threads.executions(THREAD, { limit: 1000 })).items,
    concerns: await threads.concerns(THREAD),
    status: (await threads.get(THREAD))?.status,
    /** A fault can hide a wake-up for ten minutes. Nothing is owed, in any time, to a sender who got no answer. */
    isLate: (job, ms) =>
      ms > (12 + 11 * world.faults.length) * MINUTE && !world.excuse('unacknowledged', isUnheard(job)),
  }
}

function* acknowledgedIsKept(talk, { turns, firstTurns, executions, isLate, status }) {
  const { inputs, completions } = talk
  for (const [job, { acknowledgedAt, text }] of inputs) {
    if (acknowledgedAt && !firstTurns.some((turn) => turn.job === job)) yield `"${text}" had no turn`
  }
  for (const { turn, job, finished, dueAt, endedAt, failure, input } of turns) {
    if (!finished) yield `turn ${turn} never finished`
    if (isLate(job, endedAt - dueAt))
      yield `turn ${turn} was stranded for ${Math.round((endedAt - dueAt) / MINUTE)} minutes`
    const fated = { filtered: 'model_filtered', '/throw': 'handler_failed', '/kill': 'worker_lost' }[
      input.text.split(' ')[0]
    ]
    if (failure !== fated && !talk.excusesFailure(failure, { steps: stepsOf(job, turns, executions) }))
      yield `turn ${turn} ended with ${failure ?? 'success'}`
  }
  for (const { id, toolName, input, status, result, operationId, finishedAt } of executions) {
    const heard = turns.some(({ of }) => of('toolEnd').some((end) => end.executionId === id && end.status === status))
    if (operationId && !heard) yield `the agent never heard that ${toolName} is ${status}`
    const counted = completions.get(id) ?? [result]
    if (counted.length > 1 || counted[0] !== result)
      yield `an operation was completed with ${counted}, and holds ${result}`
    if (toolName !== 'remind' || status !== 'completed') continue
    const said = turns.filter((turn) => turn.input.text === `reminder ${input.job}`)
    const early = said[0]?.endedAt < Date.parse(finishedAt) + 7.9 * 24 * 60 * MINUTE
    if (said.length !== 1 || early) yield `a reminder came ${said.length} times${early ? ', early' : ''}`
  }
  if (status === 'running' || status === 'waiting') yield `the thread is left ${status}`
}

function* oneAtATimeInOrder({ inputs, storedKeys }, { turns, firstTurns }) {
  const sequences = turns.flatMap(({ envelopes }) => envelopes.map(({ sequence }) => sequence))
  if (sequences.some((sequence, index) => sequence !== index + 1)) yield 'turns overlap in the journal'
  for (const { turn, of } of turns) {
    if (of('input').length !== 1 || of('turnEnd').length > 1) yield `turn ${turn} began or ended twice`
  }
  // An input whose sender waits may be withdrawn, and accepted anew.
  const jobs = unique(firstTurns.map(({ job }) => job)).filter((job) => !inputs.get(job).waits)
  const place = (job) => [...storedKeys].indexOf(build.inputKey(job))
  for (const [index, job] of jobs.slice(1).entries()) {
    const before = jobs[index]
    const overtaken = place(job) < place(before) || inputs.get(job).acknowledgedAt < inputs.get(before).sentAt
    if (overtaken) yield `${before} ran before ${job}, which was accepted first`
  }
}

function* redeliveryIsNoTurn({ inputs }, { firstTurns }) {
  for (const [job, { text, answers }] of inputs) {
    const own = firstTurns.filter((turn) => turn.job === job)
    if (own.length > 1) yield `"${text}" had ${own.length} turns`
    for (const { turn, replies } of answers) {
      const same = turn === own[0]?.turn && String(replies.map((reply) => reply.text)) === String(own[0].texts)
      if (!same) yield `"${text}" was answered with something other than its turn's reply`
    }
  }
}

function* noEffectRepeated({ effects, unannounced, approved, retried, hidden }, { executions }) {
  for (const { name, job } of unannounced) yield `${name} ${job} ran before its intent was stored`
  for (const id of hidden) yield `execution ${id} was unknown, and not shown`
  const callOf = ({ name, job }) => `${name} ${job}`
  for (const call of unique(effects.map(callOf))) {
    const runs = effects.filter((effect) => callOf(effect) === call)
    const keys = unique(runs.map(({ key }) => key))
    if (call.startsWith('look')) {
      // A safe call is made anew only by the model, which is not asked again for a step that was committed.
      if (keys.length > 1) yield `${call} ran under ${keys.length} keys`
      continue
    }
    const unasked = keys.filter((key) => !approved.has(key)).length
    const overrun = keys.some(
      (id) => runs.filter(({ key }) => key === id).length > 1 + retried.filter((r) => r === id).length,
    )
    if (overrun || unasked > 1) yield `${call} was repeated: it ran ${runs.length} times`
    if (call.startsWith('grant') && unasked > 0) yield `${call} ran without approval`
  }
  for (const { id, toolName, status } of executions) {
    const ran = effects.some(({ key }) => key === id)
    if (!['completed', 'failed', 'denied'].includes(status)) yield `${toolName} is left ${status}`
    else if (toolName !== 'look' && toolName !== 'remind' && ran !== (status === 'completed')) {
      yield `${toolName} ${ran ? 'ran' : 'did not run'}, and the ledger says ${status}`
    }
  }
}

/** What runs is the value that was shown, by the consent of those whom the running build asks. */
function* approvalsHold({ effects, consents }) {
  for (const { name, job, key, input, edition, approvedBy } of effects) {
    const wanted = { vote: ['boss', 'chief'], assign: [['boss', 'chief'][edition]], settle: ['ann'] }[name] ?? []
    const agreed = (id) =>
      consents.some((c) => c.executionId === key && c.person === id && isDeepStrictEqual(c.input, input))
    for (const person of wanted.filter((id) => !agreed(id))) yield `${name} ${job} ran without the consent of ${person}`
    const named = approvedBy?.map(({ id }) => id.replace('-on-phone', '')).sort()
    if (wanted.length > 0 && String(named) !== String(wanted)) yield `${name} ${job} ran as approved by ${named}`
    if (name === 'settle' && !input[`edition${edition}`]) yield `settle ${job} ran on an input that no longer fits`
  }
}

function* historyOf({ turn, input, job, texts, failure, of, checkpoint: { history } }, before) {
  const compacted = of('compaction').at(-1)
  const kept = compacted ? [history[0], ...before.slice(before.length - compacted.kept)] : before
  if (!isDeepStrictEqual(history.slice(0, kept.length), kept)) yield `turn ${turn} changed the history before it`
  const added = history.slice(kept.length).map(({ content }) => content)
  if (failure) {
    if (failure !== 'model_unavailable' && added.includes(input.text))
      yield `turn ${turn} failed, and is in the history`
  } else if (input.text.startsWith('/')) {
    if (added.length > 0) yield `turn ${turn}, a command, is in the history`
  } else if ((job && added[0] !== input.text) || texts.length !== 1 || added.at(-1) !== texts[0]) {
    yield `the history of turn ${turn} differs from its events`
  }
}

function* recordAgrees(_talk, { turns, executions }) {
  const paying = executions.filter(({ toolName, result }) => PAYING.includes(toolName) && result !== BY_OPERATOR)
  const state = {}
  let history = []
  for (const turn of turns.filter(({ checkpoint }) => checkpoint)) {
    const { job, input, texts, failure, of, checkpoint } = turn
    for (const { executionId, status } of of('toolEnd')) {
      if (status === 'completed' && paying.some(({ id }) => id === executionId))
        state[`paid ${executionId}`] = new Money(5)
    }
    if (!failure && /^\/(count|page)/.test(input.text)) {
      state.count = new Money((state.count?.cents ?? 0) + 1)
      if (texts.at(-1) !== `${job} counts ${state.count.cents}`) yield `turn ${turn.turn} miscounts: ${texts}`
    }
    if (!isDeepStrictEqual({ ...checkpoint.state }, state))
      yield `the state after turn ${turn.turn} differs from its events`
    if (job && !failure && !texts.every((text) => text.startsWith(`${job} `)))
      yield `${job} was answered with "${texts}"`
    if (texts.some((text) => text.includes(HALF))) yield `turn ${turn.turn} kept half of an answer`
    yield* historyOf(turn, history)
    history = checkpoint.history
  }
}

function* repliesAreDelivered({ delivered, offered, inputs, world }, { turns, concerns, isLate }) {
  const nameOf = ({ text, executionId }) => text ?? executionId
  const blocked = ({ reply }) => /^I cannot open this conversation|could not be shown/.test(reply.text)
  // The model refuses a flaky job at first. If a fault uses up the time for quick attempts, that turn is held.
  const mayBeHeld = world.faults.length > 0 && turns.some(({ texts }) => texts[0]?.includes('(flaky)'))
  const isDelayNotice = ({ reply }) =>
    reply.text?.startsWith('My answer is delayed') &&
    world.excuse('delayNotice', mayBeHeld || world.mishaps.lostModelCalls > 0)
  const seen = delivered.filter((d) => d.to === 'ann' && !blocked(d) && !isDelayNotice(d) && nameOf(d.reply))
  const owed = []
  for (const { turn, job, texts, of, endedAt } of turns.filter(({ job }) => !inputs.get(job)?.waits)) {
    if (texts[0]?.includes('(refused)')) {
      if (!concerns.some((c) => c.kind === 'undeliveredReply' && c.turn === turn))
        yield `the refusal of ${job} is not shown`
      continue
    }
    const toOthers = ['grant', 'vote', 'assign']
    const cards = of('approval').filter(
      ({ decision, toolName }) => decision === 'requested' && !toOthers.includes(toolName),
    )
    const notices = of('error').flatMap(({ code, message }) => (code === 'call_not_honoured' ? message : []))
    for (const name of [...texts, ...notices, ...cards.map(nameOf)]) {
      owed.push(name)
      const at = seen.find(({ reply }) => nameOf(reply) === name)?.at
      if (at === undefined) yield `"${name}" was never delivered`
      else if (isLate(job, at - endedAt)) yield `"${name}" was stranded in the outbox`
    }
  }
  const names = seen.map(({ reply }) => nameOf(reply))
  if (!isDeepStrictEqual(unique(names), unique(owed))) yield 'the first deliveries are not the stored replies in order'
  if (names.length > owed.length && !world.excuse('repeatedDelivery', world.faults.length > 0))
    yield 'a reply was repeated with no fault to cause it'
  if (world.faults.length > 0) return
  const [first, second] = offered.filter(({ reply }) => reply.text?.includes('(throttled)'))
  if (second && second.at - first.at < 10 * SECOND) yield 'Retry-After was not honoured'
}

function* savedIsRestored(_talk, { turns }) {
  for (const { turn, finished, checkpoint } of turns)
    if (finished && !checkpoint) yield `turn ${turn} left no checkpoint`
}

const PROMISES = [
  acknowledgedIsKept,
  oneAtATimeInOrder,
  redeliveryIsNoTurn,
  (talk, record) => [...noEffectRepeated(talk, record), ...approvalsHold(talk)],
  recordAgrees,
  repliesAreDelivered,
  savedIsRestored,
]

async function brokenPromises(talk) {
  let record
  try {
    record = await readRecord(talk)
  } catch (error) {
    return [`Promise 7: the thread cannot be read back: ${error.message}`]
  }
  return PROMISES.flatMap((check, index) => [...check(talk, record)].map((text) => `Promise ${index + 1}: ${text}.`))
}

module.exports = { brokenPromises }
