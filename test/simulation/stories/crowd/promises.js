// What each of the crowd's threads is promised, whatever the others do.
const { isDeepStrictEqual } = require('node:util')
const { threadOf } = require('../../world/people')
const { SECOND } = require('../../world/timeline')
const { partsOf } = require('./agent')

/** An instance goes by controls that it read this long ago. */
const CONTROLS_MS = 11 * SECOND

const unique = (list) => [...new Set(list)]
const jobOf = ({ input }) =>
  input.kind === 'execution' || / is due$/.test(input.text) ? undefined : /j\d+/.exec(input.text)[0]
/** Faults that can keep a host from what is current for longer than a moment. */
const isDelayed = ({ faults }) => faults.length > 3 || faults.some(({ kind }) => /stall|outage|late/.test(kind))

function* eachInputHasOneTurn(crowd, { inputs, turns, isStranded }) {
  const { world } = crowd
  for (const [job, { verb, from, kind, sentAt, acknowledgedAt, refusal }] of inputs) {
    const own = turns.filter((turn) => jobOf(turn) === job)
    if (refusal && refusal !== 'inbox_full' && kind === 'message') yield `1: ${job} was refused with ${refusal}`
    if (own.length > 1 || (acknowledgedAt && own.length === 0)) yield `1: ${job} had ${own.length} turns`
    if (refusal && !acknowledgedAt && own.length > 0 && !world.excuse('refusedAndStored', world.faults.length > 0))
      yield `1: ${job} was refused, and ran`
    if (own.length === 0) continue
    const [{ turn, input, failure, of }] = own
    const ends = of('turnEnd').length
    if (ends > 1 || (ends === 0 && (acknowledgedAt || !isStranded))) yield `1: the turn of ${job} ended ${ends} times`
    const fated = verb === 'killer' ? 'worker_lost' : undefined
    if (ends > 0 && failure !== fated && !crowd.excusesFailure(failure, { lostBefore: 0 })) {
      yield `1: ${verb} ${job} ended with ${failure ?? 'success'}`
    }
    if (kind === 'message' && input.user.id !== from) yield `5: ${job} is put down to ${input.user.id}`
    const overtaken = turns.find((t) => t.turn > turn && inputs.get(jobOf(t))?.acknowledgedAt < sentAt)
    if (overtaken) yield `2: ${job} ran before ${jobOf(overtaken)}, which was accepted first`
  }
  for (const turn of turns)
    if (jobOf(turn) && !inputs.has(jobOf(turn))) yield `2: ${jobOf(turn)} ran in another's thread`
}

function* eachCallEndsRightly({ world, effects, spans, delivered }, { chat, executions, turns, concerns, isStranded }) {
  for (const { id, toolName, input, status, error = '' } of executions) {
    const runs = effects.filter(({ job }) => job === input.job).length
    if (toolName === 'remind') {
      const due = turns.filter((turn) => turn.input.text === `${input.job} is due`)
      if (due.length > 1 || (status === 'completed' && due.length === 0 && !isStranded))
        yield `1: a reminder came ${due.length} times`
      continue
    }
    const unfinished = isStranded ? { awaitingApproval: [0], pending: [0], inFlight: [0, 1] } : {}
    const allowed = { completed: [1], unknown: [0, 1], failed: [0], denied: [0], ...unfinished }[status] ?? []
    if (!allowed.includes(runs)) yield `4: ${toolName} ran ${runs} times, and the ledger says ${status}`
    if (status in unfinished) continue
    const isRefused = chat === 'plain' && toolName === 'confirm'
    if (isRefused && !concerns.some(({ kind }) => kind === 'undeliveredReply'))
      yield `6: the refused card of ${id} is not shown`
    if (isRefused && !delivered.some(({ to, reply }) => to === chat && reply.text?.includes('could not be shown'))) {
      yield `6: nobody was told of the refused card of ${id}`
    }
    const fated = isRefused ? 'denied' : { unreachable: 'failed', killer: 'unknown' }[toolName]
    const isExcused = () =>
      (status === 'unknown' && world.excuse('callDisturbed', world.mishaps.during(id).length > 0)) ||
      (toolName === 'switched' && error.includes('turned this tool off') && spans.length > 0) ||
      (toolName === 'novel' && status === 'failed' && world.excuse('olderBuild', isDelayed(world))) ||
      (status === 'denied' &&
        world.excuse(
          'approvalOutlasted',
          world.faults.some(({ ms }) => ms > 86_400_000),
        ))
    if (status !== (fated ?? 'completed') && !isExcused()) yield `4: ${toolName} is ${status}: ${error}`
  }
}

function* repliesArriveInOrder({ world, delivered }, { chat, turns, isStranded }) {
  const texts = delivered.filter(({ to, reply }) => to === chat && reply.text).map(({ reply }) => reply.text)
  if (texts.some((text) => text.startsWith('I cannot open')) && !world.excuse('olderBuild', isDelayed(world))) {
    yield `7: ${chat} was turned away, though the newer build was running`
  }
  const seen = texts.filter((text) => !/^(I cannot open|I am paused|My request for approval could not)/.test(text))
  const owed = turns.flatMap(({ texts }) => texts.flatMap((text) => partsOf({ text }).map((part) => part.text)))
  const due = unique(owed).slice(0, isStranded ? unique(seen).length : undefined)
  if (!isDeepStrictEqual(unique(seen), due)) yield `6: ${chat} got "${unique(seen)}", and was owed "${owed}"`
  if (seen.length > owed.length && !world.excuse('repeatedDelivery', world.faults.length > 0))
    yield `6: ${chat} got a reply twice with no fault`
}

function* controlsHold({ world, spans, begun, inputs }) {
  for (const { control, from, to } of spans) {
    const barred = begun.filter(({ job }) => control === 'paused' || inputs.get(job).verb === 'switched')
    for (const { job } of barred.filter(({ at }) => at > from + CONTROLS_MS && at < to)) {
      if (world.excuse('staleControls', isDelayed(world) || world.faults.length > 1)) continue
      yield `Controls: the tool of ${job} began in spite of ${control}.`
    }
  }
}

function* budgetHolds({ world, spender }, { chat, turns }) {
  const refused = turns.filter(({ texts }) => texts.some((text) => text.includes('used up')))
  // A lost call of the model counts against its own person's budget, by an estimate.
  const isOthers = refused.length > 0 && chat !== spender
  if (isOthers && !world.excuse('budgetUncounted', world.mishaps.lostModelCalls > 0))
    yield `of budgets: ${chat} was refused for what another had spent`
  if (refused.some(({ of }) => of('step').length > 0)) yield 'of budgets: a turn that had begun was cut short'
  const isExact = chat !== spender || String(refused.map(({ turn }) => turn)) === '4'
  if (!isExact && !world.excuse('budgetUncounted', world.faults.length > 0))
    yield `of budgets: ${refused.length} turns were refused, and not the fourth alone`
}

async function* brokenPromises(crowd) {
  const threads = crowd.world.observer()
  for (const chat of unique([...crowd.inputs.values()].map(({ chat }) => chat))) {
    const threadId = threadOf(chat)
    const record = {
      chat,
      inputs: new Map([...crowd.inputs].filter(([, input]) => input.chat === chat)),
      turns: await crowd.turnsIn(threadId),
      executions: (await threads.executions(threadId, { limit: 1000 })).items,
      concerns: await threads.concerns(threadId),
      // What was never acknowledged may lie where a crash left it. It need not finish, but must do nothing wrong.
      isStranded: crowd.world.punctuality.isStranded(threadId),
    }
    if (chat === 'group' && (await threads.get(threadId))?.user) yield 'The group has an owner.'
    for (const check of [eachInputHasOneTurn, eachCallEndsRightly, repliesArriveInOrder, budgetHolds]) {
      for (const text of check(crowd, record))
        yield `Promise ${text}${record.isStranded ? ', in a stranded thread' : ''}.`
    }
  }
  yield* controlsHold(crowd)
}

module.exports = { brokenPromises }
