// Each breaks one line of the compiled code. `seed` is a schedule that catches it, as `broken`. Seeds count calls, so a
// change to the protocol can move one: the test then searches the seed's series, and says which to put here.
const LATE = /Two minutes: /

// prettier-ignore
exports.mutations = [
  // The seven guarantees.
  { without: 'the wake-up behind an acknowledgement', seed: 'crowd:worker', broken: LATE,
    file: 'engine/intake/run-here.js', from: /await \(0, \w+\.ensureWakeUps\)/, to: 'void ' },
  { without: 'the order of the inbox', seed: 'chat:burst', broken: /Promise 2: j\d+ ran before j\d+/,
    file: 'protocol/inputs/inbox.js', from: 'head.inbox.waiting.push(input)', to: 'head.inbox.waiting.unshift(input)' },
  { without: 'the duplicate check', seed: 'chat:redelivery', broken: /Promise 3: .* had \d turns/,
    file: 'protocol/inputs/inbox.js', from: /await .*hasBegun\)\(draft, fields.key\)/, to: 'false' },
  { without: 'the write of an intent', seed: 'chat:wire', broken: /Promise 4: .* was repeated/,
    file: 'record/commits/head-store.js', from: 'async replace(threadId, base, head) {',
    to: `$& if (head.ledger.open.some((e) => e.status === 'inFlight')) return this.#remember(threadId, snapshotOf(head, base.version)), true;` },
  { without: 'the fence', seed: 'chat:backlog:stallAfter@54', broken: /Promise 4: .* was repeated/,
    file: 'protocol/lease.js', from: /if \(head\.work\.lease\?\.token !== token\) throw .*/, to: 'head.work.lease ??= { token };' },
  { without: 'the mark on a safe call that lost its worker', seed: 'crowd:killer', broken: /Promise 4: killer is failed/,
    file: 'protocol/calls/ledger.js', from: 'execution.run.interrupted = true', to: 'void 0' },
  { without: 'the patience of planning a call', seed: 'crowd:refusedApprover:outage@37', broken: /ended with worker_lost/,
    file: 'engine/tools/plan-call.js', from: /\(0, \w+\.pastOutage\)/, to: '((_clock, work) => work())' },
  { without: "a first commit's own user entry", seed: 'erasure:unanswered:crashAfter@6', broken: /after its erasure/,
    file: 'record/indexes/index-keys.js', from: 'placeOf(owed) === placeOf(name)', to: 'false' },
  { without: 'the condition on a write', seed: 'search:11.3', broken: /breaks the rule that the revision rises by one/,
    file: 'record/commits/head-store.js', from: ', expectedVersion: base.version', to: '' },
  { without: 'the wait for a lease to run out', seed: 'chat:burst', broken: /a lease is taken over only once/,
    file: 'protocol/lease.js', from: 'lease.until > now', to: 'false' },
  { without: 'the state change of a late result', seed: 'chat:dawdle:lateRequest@67', broken: /Promise 5: the state after turn \d+ differs/,
    file: 'protocol/calls/endings.js', from: 'input.patch =', to: 'input.dropped =' },
  { without: 'the retries of the outbox', seed: 'chat:channel', broken: /Promise 6: .* was never delivered/,
    file: 'protocol/replies/refusals.js', from: 'MAX_ATTEMPTS = 12', to: 'MAX_ATTEMPTS = 1' },
  { without: "the sweep's look into segments", seed: 'chat:all', broken: /Promise 7: the thread cannot be read back/,
    file: 'threads/cleanup/sweep.js', from: 'if (segment) await mark(', to: 'if (false) await mark(' },

  // Approvals, stops and controls.
  { without: 'the check of who approved', seed: 'chat:newApprover', broken: /Promise 4: assign j\d+ ran without the consent/,
    file: 'engine/tools/check-call.js', from: '(consent) => !terms ||', to: '(consent) => true ||' },
  { without: 'counting a person once', seed: 'chat:quorum:lateRequest@47', broken: /Promise 4: vote j\d+ ran without the consent/,
    file: 'protocol/calls/approval-terms.js', from: 'if (!first) return', to: 'return' },
  { without: 'the check for a stop before a call starts', seed: 'stops:46', broken: /Stops: a call started in turn \d+ after its stop/,
    file: 'engine/handlers/steps.js', from: /\(0, \w+\.assertNotStopped\)\(draft\);/, to: '' },
  { without: 'the check for a disabled tool', seed: 'crowd:disabledTool', broken: /Controls: the tool of j\d+ began/,
    file: 'engine/tools/turn-tools.js', from: 'return { why: DISABLED }', to: '' },

  // Nothing is stranded.
  { without: "the timer that mends a reminder's wake-up", seed: 'crowd:reminder:outage@15', broken: LATE,
    file: 'functions/triggers/tick.js', from: /poison: .*/, to: '',
    and: { file: 'engine/wake-ups.js', from: 'await services.records.storage.write(marker)', to: 'await Promise.resolve()' } },
  { without: 'the marker of a refused wake-up', seed: 'crowd:once:outage@3', broken: LATE,
    file: 'engine/wake-ups.js', from: 'await services.records.storage.write(marker)', to: 'await Promise.resolve()' },
  { without: 'the spare wake-up', seed: 'crowd:worker:crashAfter@5', broken: LATE,
    file: 'protocol/wake-ups.js', from: 'if (work.held) return missing', to: 'return missing' },
  { without: 'the spare of work that is over six days away', seed: 'upgrade:approval:crashBefore@86', broken: LATE,
    file: 'protocol/wake-ups.js', from: 'first === Infinity ? wanted : first', to: 'Math.min(first, wanted)' },
  { without: 'ending a chain only if the thread has rested since', seed: 'crowd:worker', broken: LATE,
    file: 'protocol/wake-ups.js', from: 'input < (head.work.busySince', to: 'input <= (head.work.busySince' },
  { without: 'ending a chain only if a later wake-up is due soon enough', seed: 'crowd:besideReminder:outage@27', broken: LATE,
    file: 'protocol/wake-ups.js', from: 'at <= work.at + SLACK_MS', to: 'true' },
  { without: 'ending a chain only if a later wake-up has been sent', seed: 'crowd:reminder:outage@13', broken: LATE,
    file: 'protocol/wake-ups.js', from: 'at > now + clockMargin(rules)', to: 'true' },
  { without: "taking a child's refused wake-up for an outage", seed: 'delegation:20041', broken: /Promise 1: the child's final answer .* is failed/,
    file: 'engine/outage.js', from: /error\.code !== .queue_unavailable./, to: 'true' },
  { without: 'telling the parent of an erased child', seed: 'delegation:erase', broken: /Promise 1: the call of .* is still waiting/,
    file: 'threads/threads.js', from: 'await this.tellParent?.(parent)', to: ';' },

  // One bad thread harms no other.
  { without: 'running suspects one at a time', seed: 'crowd:killer', broken: /Promise 1: ponder j\d+ ended with worker_lost/,
    file: 'protocol/lease.js', from: 'Number(lostAnother) >= 2', to: 'Number(lostAnother) >= 99' },
  { without: 'the limit on long runs', seed: 'crowd:hung', broken: LATE,
    file: 'engine/intake/worker.js', from: 'MAX_LONG_RUNS = 16', to: 'MAX_LONG_RUNS = 99' },
  { without: "the wait for a newer build's tool", seed: 'crowd:newTool:crashBefore@21', broken: /Promise 4: novel is failed/,
    file: 'protocol/other-builds.js', from: 'return !!lacking &&', to: 'return false &&' },
  { without: "the wait for a newer build's type", seed: 'crowd:newType', broken: /Promise 7: \w+ was turned away/,
    file: 'protocol/other-builds.js', from: 'rules.startedAt < storedAt', to: 'false' },

  // Erased means erased.
  { without: "the owner's index entry before an acknowledgement", seed: 'erasure:firstMessage', broken: /outlived its erasure/,
    file: 'record/indexes/index-writes.js', from: /function listUnderOwner\(.*\{/, to: '$& return;' },
  { without: 'keeping the first owner', seed: 'erasure:guest', broken: /holds another's chat/,
    file: 'protocol/inputs/address.js', from: 'if (isOpen) return', to: 'return' },
  { without: 'erasing what a first commit left unlinked', seed: 'erasure:unanswered:crashBefore@6', broken: /Erasure: \S+ is in items/,
    file: 'threads/people/personal-data.js', from: 'await threads.eraseRemains(id)', to: '' },
]
