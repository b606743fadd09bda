// Each mutation breaks a rule of the product, and the simulation must notice. To try one:
// `npm run simulate -- --without 'the fence'`.
//
// breaks  `{ [rule]: (real) => replacement }`. rules.js says how a rule is named.
// act     Where to look: `<story>:<act>`, `<story>:mixes`, or `search`.
// fault   If the act needs one to show the break. It is tried at each of the act's calls, or those that match `at`.
// broken  What the checker must say.
const { fileOf } = require('./rules')
const { DAY, MINUTE } = require('./world/timeline')

const LATE = /Two minutes: /
const UNSEEN = /was bought as nobody entitled had seen it/
const PAID_TWICE = /Acts: .* was paid \d times, with/

const ruleNamed = (name) => require(fileOf(name))[name]
const gives = (value) => () => () => value
const resolves = (value) => () => async () => value

/** For `HeadStore.replace`, whose write is made by `write(storage, changes, options, head)`. */
const writingBy = (write) => (real) =>
  function (threadId, base, head) {
    const { storage } = this
    this.storage = { write: (changes, options) => write(storage, changes, options, head) }
    const replacing = real.call(this, threadId, base, head)
    this.storage = storage
    return replacing
  }

const NO_DOUBT_ON_REPLAY = {
  runAgain: (real) => (draft, execution) => {
    real(draft, execution)
    execution.inDoubt = undefined
  },
}

const UNMARKED_THEFT = {
  isLeased: gives(false),
  claimLease: (real) => (draft, token) => {
    draft.head.work.lease = undefined
    real(draft, token)
  },
}

const takenOver = new Set()
const notingTakeovers = (real) => (draft, token) => {
  if (draft.head.work.lease) takenOver.add(draft.id)
  else takenOver.delete(draft.id)
  real(draft, token)
}

const DOUBT_AFTER_TAKEOVER = {
  claimLease: notingTakeovers,
  recordAttempt: (real) => (draft, id, ending) =>
    real(draft, id, takenOver.has(draft.id) ? { kind: 'lost', error: 'A worker was lost.' } : ending),
}

/** The turn fails, and blames a model that has missed no call. */
const FAILURE_AFTER_TAKEOVER = {
  claimLease: notingTakeovers,
  think: (real) => (run) => {
    if (!takenOver.delete(run.thread.id)) return real(run)
    return run.proceed((draft) =>
      ruleNamed('endTurn')(draft, { kind: 'failed', code: 'model_unavailable', detail: 'It is down.' }),
    )
  },
}

const takenAsConfirmed = (run) =>
  new Proxy(run, { get: (_run, name) => (name === 'confirmed' ? Promise.resolve() : run[name]) })

/** A fault of the product's own that passes for one of storage, and that the next attempt hides. */
const failingOnce = (when) => (real) => {
  const failed = new WeakSet()
  return async (first, ...rest) => {
    const owner = first.services?.records ?? first
    if (failed.has(owner) || !when(first)) return real(first, ...rest)
    failed.add(owner)
    throw new (require('./world/build').build.StorageServiceError)('storage_failed', 'Storage failed with TypeError.')
  }
}

// prettier-ignore
exports.mutations = [
  // The seven guarantees.
  { without: 'the wake-up behind an acknowledgement', act: 'crowd:worker', broken: LATE,
    breaks: { ensureWakeUps: (real) => async (services, thread, options) => options?.input ?? real(services, thread, options) } },
  { without: 'the order of the inbox', act: 'chat:burst', broken: /Promise 2: j\d+ ran before j\d+/,
    breaks: { acceptInput: (real) => async (draft, ...rest) => {
      const input = await real(draft, ...rest)
      if (input) draft.head.inbox.waiting.unshift(draft.head.inbox.waiting.pop())
      return input
    } } },
  { without: 'the duplicate check', act: 'chat:redelivery', broken: /Promise 3: .* had \d turns/,
    breaks: { hasBegun: resolves(false) } },
  { without: 'the write of an intent', act: 'chat:wire', broken: /Promise 4: .* was repeated/,
    breaks: { 'HeadStore.replace': writingBy((storage, changes, options, head) => JSON.stringify(head).includes('"inFlight"')
      ? { get: () => ({ status: 'succeeded', version: options.expectedVersion }) }
      : storage.write(changes, options)) } },
  { without: 'the fence', act: 'chat:backlog', fault: 'stallAfter', broken: /Promise 4: .* was repeated/,
    breaks: { holdLease: (real) => (draft, token) => real(draft, (draft.head.work.lease ??= { token }).token) } },
  { without: 'the doubt about a safe call that lost its worker', act: 'crowd:killer', broken: /Promise 4: killer is failed/,
    breaks: NO_DOUBT_ON_REPLAY },
  { without: 'the patience of planning a call', act: 'crowd:refusedApprover', fault: 'outage', at: /storage list/, broken: /ended with worker_lost/,
    breaks: { 'retry:retry': (real) => (policy, work) => (policy.otherwise ? work() : real(policy, work)) } },
  { without: "a first commit's own user entry", act: 'erasure:unanswered', fault: 'crashAfter', at: /write/, broken: /after its erasure/,
    breaks: { isCurrentEntry: () => (head, name) => head.index.entries.includes(name) } },
  { without: 'the condition on a write', act: 'search', broken: /breaks the rule that the revision rises by one/,
    breaks: { 'HeadStore.replace': writingBy((storage, changes, { mode }) => storage.write(changes, { mode })) } },
  { without: 'the wait for a lease to run out', act: 'chat:burst', broken: /a lease is taken over only once/,
    breaks: { isLeased: gives(false) } },
  { without: 'the state change of a late result', act: 'chat:dawdle', fault: 'lateRequest', broken: /Promise 5: the state after turn \d+ differs/,
    breaks: { recordLateAttempt: (real) => (draft, started, ending) => real(draft, started, { ...ending, patch: undefined }) } },
  { without: 'the retries of the outbox', act: 'chat:channel', broken: /Promise 6: .* was never delivered/,
    breaks: { recordRefusal: (real) => (draft, entry, refusal) => real(draft, entry, { kind: 'refused', message: refusal.message }) } },
  { without: "the sweep's look into segments", act: 'chat:all', broken: /Promise 7: the thread cannot be read back/,
    breaks: { linkedItems: (real) => (thread) => real({ ...thread, items: { text: async () => '' } }) } },

  // No act happens twice or unapproved, however it is asked for.
  { without: 'taking a 5xx for a lost answer', act: 'stubborn:lost', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { serverFailed: gives(false) } },
  { without: 'the doubt that an unknown call casts on other wordings', act: 'stubborn:lost', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { doubtsOfCalls: gives([]) } },
  { without: "a sub-agent's report of its doubts", act: 'stubborn:lostByOffice', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { doubtsOfCall: (real) => (head, call) => (call.kind === 'child' ? [] : real(head, call)), relativesOf: resolves([]) } },
  { without: 'the look into other branches', act: 'stubborn:branch', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { relativesOf: resolves([]) } },
  { without: 'the doubt about a call that has ended since the turn of a branch', act: 'stubborn:lateBranch', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { doubtsOfBranch: resolves([]) } },
  { without: 'the doubts that a sub-agent begins with', act: 'stubborn:lostAndDelegated', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { inheritDoubts: gives() } },
  { without: 'the doubt about a marked retry', act: 'stubborn:markedRetry', broken: PAID_TWICE,
    breaks: { doubtsAbout: gives([]) } },
  { without: 'the doubt about a regenerated answer', act: 'stubborn:regenerateSafe', broken: PAID_TWICE,
    breaks: { doubtsAfter: gives([]) } },
  { without: 'doubting every tool after a sub-agent that never answered', act: 'stubborn:regenerateClerk', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { doubtsAfter: (real) => (calls) => real(calls).filter(({ tool }) => tool) } },
  { without: 'the refusal of a call that is made again', act: 'stubborn:eager', broken: PAID_TWICE,
    breaks: { repeatOf: gives({ verdict: 'run' }) } },
  { without: "the first call's key for a safe call that is made again", act: 'stubborn:eagerSafe', broken: PAID_TWICE,
    breaks: { repeatOf: (real) => (...args) => ({ ...real(...args), key: undefined }) } },
  { without: 'the doubt that outlasts a later error', act: 'stubborn:safeLost', fault: 'lostAnswer', broken: PAID_TWICE,
    breaks: { leavesDoubt: (real) => (call, ending) => ending.kind === 'lost' && real(call, ending) } },
  { without: 'judging calls under a limit one after another', act: 'stubborn:limit', broken: /passed the limit without approval/,
    breaks: { decidesByFunction: gives(false) } },
  { without: 'running sub-agents under a limit one after another', act: 'stubborn:limitByClerks', broken: /passed the limit without approval/,
    breaks: { hasSuchTool: gives(false) } },
  { without: 'the claim on a onceKey', act: 'stubborn:race', broken: /under one onceKey/,
    breaks: { claimOnce: resolves(true) } },
  { without: 'keeping the onceKey of an erased thread that has acted', act: 'stubborn:paidAndErased', broken: /under one onceKey/,
    breaks: { writeTombstone: (real) => async (draft) => {
      for (const call of await ruleNamed('readCalls')(draft)) ruleNamed('freeOnceKey')(draft, call)
      return real(draft)
    } } },
  ...['Denied', 'Expired', 'Failed'].map((ending) => (
    { without: `freeing the onceKey of a call that is ${ending.toLowerCase()}`, act: `stubborn:race${ending}`, fault: 'lostAnswer', broken: /onceKey was never freed/,
      breaks: { freeOnceKey: gives() } })),
  { without: 'freeing the onceKey of a request that is erased', act: 'stubborn:raceErased', fault: 'lostAnswer', broken: /onceKey was never freed/,
    breaks: { writeTombstone: (real) => (draft) => real(draft).then(() => void (draft.head.ledger.toFree = undefined)) } },

  // Approvals, stops and controls.
  { without: 'the check of who approved', act: 'chat:newApprover', broken: /Promise 4: assign j\d+ ran without the consent/,
    breaks: { mayApprove: gives(true) } },
  { without: 'counting a person once', act: 'chat:quorum', fault: 'lateRequest', broken: /Promise 4: vote j\d+ ran without the consent/,
    breaks: { withConsent: () => (given, consent) => [...given, consent] } },
  { without: 'the check for a stop before a call starts', act: 'stops:mixes', broken: /Stops: a call started in turn \d+ after its stop/,
    breaks: { assertNotStopped: gives() } },
  { without: "refusing a dismissed child's call", act: 'delegation:withdrawn', broken: /Promise 4: .* was repeated by a child/,
    breaks: { isDismissed: gives(false) } },
  { without: 'leaving a stopped replay unknown', act: 'stops:mixes', broken: /Stops: carry ran \d times, and the ledger says failed/,
    breaks: NO_DOUBT_ON_REPLAY },
  { without: 'the check for a disabled tool', act: 'crowd:disabledTool', broken: /Controls: the tool of j\d+ began/,
    breaks: { 'AppControls.isDisabled': gives(false) } },

  // A request has a whole life.
  { without: 'the loss of earlier approvals at an edit', act: 'requests:editedAfterApproval', broken: UNSEEN,
    breaks: { countDecision: (real) => (draft, call, ...rest) => {
      const { given = [] } = call.approval
      const changed = real(draft, call, ...rest)
      call.approval.given = [...new Set([...given, ...call.approval.given])]
      return changed
    } } },
  { without: 'the check that an approver saw the current input', act: 'requests:staleCard', broken: UNSEEN,
    breaks: { 'approvals:decide': (real) => (draft, id, approved, by, more) => {
      const call = ruleNamed('openCall')(draft.head, id)
      return real(draft, id, approved, by, { ...more, revision: call && ruleNamed('revisionOf')(call) })
    } } },
  { without: 'asking who may approve an edited input', act: 'requests:raised', broken: UNSEEN,
    breaks: { termsOf: (real) => (scope, call) => real(scope, { ...call, value: { ...call.value, cents: 900 } }) } },
  { without: "the claim on an edited input's onceKey", act: 'requests:otherOrder', broken: /an order was bought twice/,
    breaks: { 'gate:claim': (real) => async (run, call, ...rest) => (call.edits ? undefined : real(run, call, ...rest)) } },
  { without: 'a new claimant for each revision', act: 'requests:thereAndBack', broken: /was never bought/,
    breaks: { claimantOf: () => (id) => id } },
  { without: 'telling the model that it was too late to cancel', act: 'requests:cancelledTooLate', broken: /told that it was withdrawn/,
    breaks: { cancelPending: (real) => (...args) => real(...args) || true } },
  { without: 'the end of a withdrawn request', act: 'requests:withdrawn', fault: 'lateRequest', broken: /told that it was withdrawn/,
    breaks: { withdrawRequest: () => async () => ({ changed: true, request: { outcome: { decision: 'withdrawn' } } }) } },
  { without: 'the timer of an escalation', act: 'requests:escalated', broken: /was never bought/,
    breaks: { waitOf: (real) => (call) => real(call) && { ...real(call), followUpAt: undefined } } },
  { without: 'the wait before a deputy may approve', act: 'requests:earlyDeputy', broken: UNSEEN,
    breaks: { requestApproval: (real) => async (draft, call, request) => {
      await real(draft, call, request)
      call.approval.deputies = request.escalation.to
    } } },

  // Nothing is stranded.
  { without: "the timer that mends a reminder's wake-up", act: 'crowd:reminder', fault: 'outage', at: /queue/, broken: LATE,
    breaks: { revivePoisoned: resolves(), wakeMarked: resolves(0) } },
  { without: 'the marker of a refused wake-up', act: 'crowd:once', fault: 'outage', at: /queue/, broken: LATE,
    breaks: { wakeMarked: resolves(0) } },
  { without: 'the spare wake-up', act: 'crowd:worker', fault: 'crashAfter', broken: LATE,
    breaks: { missingWakeUps: (real) => (rules, work, ...rest) => real(rules, { ...work, held: true }, ...rest) } },
  { without: 'the spare of work that is over six days away', act: 'upgrade:approval', fault: 'crashBefore', broken: LATE,
    breaks: { missingWakeUps: (real) => (rules, work, known, now) => {
      const isItsOwnSpare = known.some((at) => at > now + 6 * DAY && at <= work.at + 1000)
      return real(rules, { ...work, held: work.held || isItsOwnSpare }, known, now)
    } } },
  { without: 'keeping the wake-up of a run that has left work', act: 'chat:wire', fault: 'outage', at: /write heads/, broken: LATE,
    breaks: { isNeedless: gives(true) } },
  { without: 'keeping a wake-up that later work counts on', act: 'crowd:reminder', fault: 'crashAfter', broken: LATE,
    breaks: { isNeedless: () => (_rules, head) => !head.work.lease } },
  { without: "taking a task's timers off the list before they are moved", act: 'tasks:event', fault: 'lostRequest', broken: LATE,
    breaks: { freeTimers: gives(), freedTimers: () => ({ task }) => [...(task.timers ?? [])] } },
  { without: 'the spare that a wake-up names', act: 'tasks:timer', fault: 'crashAfter', broken: LATE,
    breaks: { enqueue: (real) => async (services, id, at, how = {}) => ('spareAt' in how && !how.spareAt && at > services.clock.now() ? { at } : real(services, id, at, how)) } },
  { without: 'ending a chain only if the thread has rested since', act: 'crowd:worker', broken: LATE,
    breaks: { planWake: (real) => (rules, head, wakeUp, now) => real(rules, head, { ...wakeUp, input: wakeUp.input && wakeUp.input - 1 }, now) } },
  { without: 'ending a chain only if a later wake-up is due soon enough', act: 'crowd:besideReminder', fault: 'outage', broken: LATE,
    breaks: { comesInTime: gives(true) } },
  { without: 'ending a chain only if a later wake-up has been sent', act: 'crowd:reminder', fault: 'outage', broken: LATE,
    breaks: { isStillQueued: gives(true) } },
  { without: "taking a child's refused wake-up for an outage", act: 'delegation:clerk-slow', fault: 'lostRequest', at: /queue send \+[03]0?s/, broken: /Promise 1: the child's final answer .* is failed/,
    breaks: { asOutage: () => (work) => work } },
  { without: 'telling the parent of an erased child', act: 'delegation:erase', fault: 'stallBefore', at: /queue/, broken: /Promise 1: the call of .* is still waiting/,
    breaks: { 'Threads.erase': (real) => function (...args) { return real.apply(Object.assign(this, { tellParent: undefined }), args) } } },

  // One bad thread harms no other.
  { without: 'running suspects one at a time', act: 'crowd:killer', broken: /Promise 1: ponder j\d+ ended with worker_lost/,
    breaks: { isSuspect: gives(false) } },
  { without: 'the limit on long runs', act: 'crowd:hung', broken: LATE,
    breaks: { MAX_LONG_RUNS: () => Infinity } },
  { without: 'ending a wake-up whose work failed, once the next is sent', act: 'crowd:worker', fault: 'outage', broken: /Wake-ups multiply/,
    breaks: { logInterruption: () => () => (error) => { throw error } } },
  { without: "the wait for a newer build's tool", act: 'crowd:newTool', fault: 'crashBefore', broken: /Promise 4: novel is failed/,
    breaks: { awaitsTools: gives(false) } },
  { without: "the wait for a newer build's type", act: 'crowd:newType', broken: /Promise 7: \w+ was turned away/,
    breaks: { awaitTypes: (real) => (draft, ...rest) => real({ ...draft, rules: { ...draft.rules, startedAt: Infinity } }, ...rest) } },

  // A fault excuses only what it can have caused.
  { without: 'the wait for a lease, or any mark of the takeover', act: 'chat:burst', broken: /a lease is taken over only once/,
    breaks: UNMARKED_THEFT },
  { without: 'the wait for a lease that the same host holds', act: 'crowd:oneHost', broken: /lost a lease that had not run out/,
    breaks: UNMARKED_THEFT },
  { without: "an input's sender, in a thread that ends up stranded", act: 'crowd:givesUp', fault: 'crashAfter', at: /write heads/, broken: /is put down to nobody, in a stranded thread/,
    breaks: { acceptInput: (real) => (draft, submission, ...rest) => real(draft, { ...submission, user: { id: 'nobody' } }, ...rest) } },
  { without: 'the wake-up of an input that waits behind an unacknowledged one', act: 'crowd:givesUp', fault: 'crashAfter', at: /write heads/, broken: LATE,
    breaks: { ensureWakeUps: (real) => async (services, thread, options) => thread.head.inbox.waiting.length > 1 || real(services, thread, options) } },
  { without: 'a cause for a failure of storage', act: 'crowd:worker', broken: /met no fault/,
    breaks: { writeIndexEntries: failingOnce(() => true) } },
  { without: "a cause for a failure of storage, on another host than the fault's", act: 'crowd:worker', fault: 'crashAfter', broken: /met no fault/,
    breaks: { claimLease: notingTakeovers, think: failingOnce((run) => takenOver.has(run.thread.id)) } },
  { without: 'a cause for a failure of storage, on a host that has only stood still', act: 'crowd:worker', fault: 'stallAfter', at: /write heads/, broken: /met no fault/,
    breaks: { think: failingOnce(({ thread, services }) => thread.head.work.lease.until < services.clock.now()) } },
  { without: "a step's result after a takeover", act: 'chat:/page', fault: 'crashAfter', broken: /ended with step_outcome_unknown/,
    breaks: DOUBT_AFTER_TAKEOVER },
  { without: "a tool's result after a takeover", act: 'crowd:worker', fault: 'crashAfter', at: /model/, broken: /Promise 4: pay is unknown/,
    breaks: DOUBT_AFTER_TAKEOVER },
  ...['crowd:worker', 'upgrade:message', 'stops:mixes', 'teams:mixes', 'callers:replace'].map((act) => (
    { without: `a turn that outlives its worker, in ${act}`, act, fault: 'crashAfter', broken: /ended with model_unavailable/,
      breaks: FAILURE_AFTER_TAKEOVER })),

  { without: 'a quick second attempt at the model', act: 'chat:flaky', broken: /first deliveries are not the stored/,
    breaks: { QUICKLY: (real) => ({ ...real, withinMs: -1 }) } },

  { without: "keeping each person's budget apart", act: 'crowd:budget', broken: /bob was refused for what another had spent/,
    breaks: { payerOf: gives('ann') } },

  // No accepted input is dropped.
  { without: 'the hold for a model that is down', act: 'outages:seconds', broken: /Outages: j\d+ was dropped/,
    breaks: { holdForModel: () => (draft, _outage, failure) => ruleNamed('endTurn')(draft, { kind: 'failed', ...failure }) } },
  { without: 'keeping the input of a turn whose hold ran out', act: 'outages:hours', broken: /Outages: j\d+ was dropped/,
    breaks: { giveUpTurn: () => (draft, _reason, failure) => ruleNamed('endTurn')(draft, { kind: 'failed', ...failure }) } },
  { without: "a prompt's longer patience", act: 'outages:hours', broken: /Outages: j3 failed before its time/,
    breaks: { 'outages:PATIENCE_MS': (real) => ({ ...real, other: real.message }) } },
  { without: 'running only the rest of a turn that has made calls', act: 'outages:hours', broken: /Outages: j1 was paid twice/,
    breaks: { inputToRunAgain: () => async (_draft, { input }) => ({ ...input, key: '' }) } },
  { without: "the wait for a model's Retry-After", act: 'outages:throttled', broken: /before its Retry-After/,
    breaks: { modelWaitMs: gives(1000) } },

  // Tasks.
  { without: "the stored order of a workflow's outcomes", act: 'tasks:mixes', broken: /two winners of one race/,
    breaks: { 'replay:orderOf': (real) => (call) => real(call) && call.ordinal } },
  { without: 'the check that a build fits a task', act: 'tasks:misfit', broken: /a build that does not fit it/,
    breaks: { stepNotMet: gives() } },
  { without: 'the wake-up of a task that its build does not fit', act: 'tasks:misfit', broken: /Two minutes: .* was never woken/,
    breaks: { 'work:dueAt': (real) => (head) => (head.work.hold && !head.work.lease ? undefined : real(head)) } },
  { without: 'the ten minutes within which such a task looks again', act: 'tasks:misfit', broken: /Two minutes: .* stood still/,
    breaks: { holdTask: (real) => (draft, problem, waitMs) => real(draft, problem, waitMs < 10 * MINUTE ? waitMs : 13 * MINUTE) } },
  { without: "the undo of a task's steps", act: 'tasks:fails', broken: /left open standing/,
    breaks: { 'Replay.toUndo': gives([]) } },
  { without: 'waiting for an unknown step before a task ends', act: 'tasks:unknown', broken: /left left standing/,
    breaks: { hasEffectOpen: (real) => (call) => call.status !== 'unknown' && real(call) } },
  { without: 'running a workflow again for what its turn has missed', act: 'tasks:delegates', fault: 'lostRequest', at: /write heads/, broken: /Tasks: .* is waiting/,
    breaks: { 'task:progressOf': gives('') } },
  { without: "a task's result for the call that began it", act: 'tasks:chat', broken: /did not reach its chat/,
    breaks: { takeTaskResult: gives() } },
  { without: 'the claim of a call whose failed task has left an effect', act: 'tasks:again', broken: /ran pay twice/,
    breaks: { stepsThatStand: gives([]) } },
  { without: 'refusing an outcome for a call whose task goes on', act: 'tasks:givenUp', broken: /ran pay twice/,
    breaks: { assertAwaitsNoTask: gives() } },
  { without: 'beginning no task for a call that has its outcome', act: 'tasks:overtaken', fault: 'stallAfter', at: /write heads/, broken: /a failed call began its task/,
    breaks: { noteTask: (real) => (...args) => real(...args) || true } },
  { without: 'telling a call in flight that its task was erased', act: 'tasks:erased', fault: 'stallAfter', at: /write heads/, broken: /the call of an erased task is waiting/,
    breaks: { loseTask: (real) => (draft, id, standing) => ruleNamed('openCall')(draft.head, id)?.status === 'inFlight' || real(draft, id, standing) } },

  { without: 'refusing a late lease once another worker has run the turn', act: 'tasks:timer', fault: 'stallBefore', at: /write heads/, broken: /ran open twice/,
    breaks: { takeLate: (real) => (draft, token, deadline) => (ruleNamed('queueRun')(draft, 'News'), real(draft, token, deadline, Infinity)) } },

  // Conversations of delegated tasks.
  { without: "the order in time of two tasks' changes", act: 'served:sameField', broken: /the last change was by/,
    breaks: { applyChanges: (real) => (start, changes) => real(start, changes.map((one, place) => ({ ...one, at: -place }))) } },
  { without: 'telling the model of an overwritten change', act: 'served:sameField', broken: /overwritten in silence/,
    breaks: { applyChanges: (real) => (start, changes) => ({ ...real(start, changes), overwritten: [] }) } },
  { without: 'the lasting doubts of a task that ran beside another', act: 'served:afterFailure', broken: /hires was paid twice/,
    breaks: { fillBranch: (real) => (draft, branch) => real(draft, { ...branch, doubts: [] }) } },
  { without: 'asking storage whether a shared file is still there', act: 'served:mixes', broken: /an erased file was shown/,
    breaks: { 'ItemShelf.has': resolves(true) } },

  // Forms.
  { without: "the end of a form at its first answer", act: 'tasks:mixes', broken: /did not keep the first answer/,
    breaks: { isStillOpen: gives(true) } },
  { without: 'the check of who was asked', act: 'tasks:form', broken: /an answer that it had to refuse/,
    breaks: { assertMayDecide: gives() } },
  { without: "the check of a form's values", act: 'tasks:form', broken: /an answer that it had to refuse/,
    breaks: { checkValues: () => async (_schema, _fields, value) => ({ value }) } },
  { without: "a form's reminder", act: 'tasks:unansweredForm', broken: /never reminded/,
    breaks: { sendCopies: (real) => (draft, call, purpose, to) => real(draft, call, purpose, purpose === 'reminder' ? [] : to) } },
  { without: "a form's timeout", act: 'tasks:unansweredForm', broken: /Tasks: .* is waiting/,
    breaks: { waitOf: (real) => (call) => real(call) && { ...real(call), ...(call.approval && { deadline: undefined }) } } },
  { without: "the edit of every copy of a form", act: 'tasks:unansweredForm', broken: /left a card open/,
    breaks: { closeCopies: gives() } },

  // What cleanup keeps.
  { without: "retention's look at what is unsettled", act: 'keeping:operation', broken: /a late result got operation_not_found/,
    breaks: { isIdleSince: () => ({ life }, cutoff) => life.activeAt <= cutoff } },
  { without: 'the link to a file that is stored already', act: 'keeping:file', broken: /a file is stored 2 times/,
    breaks: { keepGivenFiles: (real) => (draft, parts) => real(draft, parts) } },
  { without: 'a new edition for a history that goes back', act: 'keeping:file', broken: /no turn, message or execution is uncounted/,
    breaks: { appendMessages: (real) => (draft, messages) => real(draft, draft.head.history.position < 2 ? messages : (draft.head.history.position--, [])) } },

  // In a group, a result that was fetched with one person's token serves its own turn alone.
  { without: 'keeping a personal result out of the history', act: 'groups:mail', broken: /in another turn's prompt/,
    breaks: { addPersonalMessage: () => (draft, active, _kept, whole) => ruleNamed('addTurnMessage')(draft, active, whole) } },
  { without: "a personal result in its own turn's prompt", act: 'groups:mail', broken: /kept from its own turn/,
    breaks: { wholeTurnMessages: () => (thread, active) => ruleNamed('turnMessages')(thread, active) } },
  { without: "deleting a personal result's item", act: 'groups:mail', broken: /a result outlived its turn/,
    breaks: { 'Items.discard': gives() } },

  // `beforeTool` knows where outside text came from.
  { without: "a source's origin", act: 'origins:source', broken: /Origins: /,
    breaks: { keepOrigins: resolves() } },
  { without: 'origins that outlast a summary', act: 'origins:summary', broken: /Origins: /,
    breaks: { recordSummary: (real) => (draft, summarising) => real(draft, summarising).then(() => void (draft.head.history.origins = [])) } },
  { without: "a sub-agent's origins in its parent", act: 'origins:up', broken: /Origins: /,
    breaks: { takeReport: (real) => (draft, from, report, cards) => real(draft, from, { ...report, origins: [] }, cards) } },

  // Work that begins ahead of its commit.
  { without: 'the wait for a commit before the answer beside it is shown', act: 'ahead:mixes', broken: /was shown that rests on a result/,
    breaks: { timedAttempt: (real) => (run, ...rest) => real(takenAsConfirmed(run), ...rest) } },
  { without: 'the wait for a commit before the answer beside it is used', act: 'ahead:mixes', broken: /was judged that rests on a result/,
    breaks: { timedAttempt: (real) => (run, question, number) => real(takenAsConfirmed(run), question, number, () => undefined) } },
  { without: 'the comparison of a commit with its rehearsal', act: 'ahead:overtaken', broken: /rests on a result which is not stored/,
    breaks: { isAsRehearsed: resolves(true) } },
  { without: 'the rule that only a readOnly call begins ahead', act: 'ahead:effects', broken: /began before its intent was stored/,
    breaks: { mayBeginAhead: (real) => (rehearsed) => rehearsed.value?.do === 'tools' || real(rehearsed) } },
  { without: 'the wait for an intent that an outcome has overtaken', act: 'ahead:overtakesIntent', fault: 'lostRequest', at: /write/, broken: /outcome was refused/,
    breaks: { mayRunAhead: resolves(false) } },
  { without: 'the look at the lease before work begins ahead', act: 'ahead:mixes', broken: /a thread that it had erased/,
    breaks: { seemsHeldBy: gives(true) } },

  // Erased means erased.
  { without: "cleanup's look at new threads", act: 'erasure:retention', broken: /its retention/,
    breaks: { indexPrefix: (real) => (place) => real(place === 'new' ? 'none' : place) } },
  { without: "a group member's other id", act: 'keeping:groupMember', broken: /outlived an erasure/,
    breaks: { noteAliases: resolves() } },
  { without: "the owner's index entry before an acknowledgement", act: 'erasure:firstMessage', broken: /outlived its erasure/,
    breaks: { listUnderOwner: resolves() } },
  { without: 'keeping the first owner', act: 'erasure:guest', broken: /holds another's chat/,
    breaks: { ownerOf: () => (_head, { user }) => ({ user }) } },
  { without: 'erasing what a first commit left unlinked', act: 'erasure:unanswered', fault: 'crashBefore', at: /write/, broken: /Erasure: \S+ is in items/,
    breaks: { eraseRemains: resolves() } },
  { without: "a new task's entry under its person before it reads their history", act: 'erasure:copies', fault: 'stallBefore', at: /write heads/, broken: /Erasure: \S+ is in /,
    breaks: { listBeforeFirstCommit: resolves() } },
  { without: 'erasing the copies that were made during an erasure', act: 'erasure:copies', fault: 'stallBefore', at: /write/, broken: /Erasure: \S+ is in /,
    breaks: { eraseThread: (real) => (records, id, when, how) => real(records, id, how ? (head) => !head.task && when(head) : when, how) } },
  { without: 'the person of a Copilot chat', act: 'erasure:copilot', broken: /outlived its erasure/,
    breaks: { soleMemberOf: gives() } },
  { without: 'giving up that person when another writes', act: 'erasure:joined', broken: /holds another's chat/,
    breaks: { soleMemberOf: (real) => (head, given, writer) => head.chat.conversation?.soleMember ?? real(head, given, writer) } },
  { without: "checking that a listed thread is still the person's", act: 'erasure:joinedDuringErasure', broken: /was lost/,
    breaks: { isOfOthers: gives(false) } },
]
