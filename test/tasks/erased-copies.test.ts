// A person is erased while new tasks copy their conversation. A seed decides the order of all their calls to storage.
import { erasePerson } from '../../src/threads/people/personal-data'
import { ann, createWorld, dump } from '../engine/world'
import { createChance } from '../simulation/world/timeline'

const SEEDS = 200
const SECRET = 'a secret'
const long = (text) => text.padEnd(3000, '.')
const agent = {
  onMessage(turn) {
    turn.state[turn.text.slice(0, 8)] = long('')
    turn.reply('Noted.')
  },
}

/** An instance whose calls to storage each wait for a `step`. */
function party(world, work) {
  const waiting = []
  const held = (method) => [
    method,
    (...args) => new Promise((resume) => waiting.push(resume)).then(() => world.threadStorage[method](...args)),
  ]
  const threadStorage = Object.fromEntries(['read', 'write', 'list', 'delete'].map(held))
  const self = { outcome: undefined, step: (chance) => waiting.splice(chance.between(0, waiting.length - 1), 1)[0]?.() }
  work(world.instance(agent, { threadStorage }), threadStorage).then(
    () => (self.outcome = 'done'),
    (error) => (self.outcome = error.code ?? error.stack),
  )
  return self
}

async function send(engine, key) {
  const tasks = await engine.delegation({ owner: 'ann', user: ann })
  const { worked } = await tasks.send({ key, text: long(key), conversation: 'talk' }, 600_000)
  await worked
}

async function cross(seed) {
  const [world, chance] = [createWorld(agent), createChance(seed)]
  await send(world.engine, SECRET)
  const senders = ['second', 'third'].map((key) => party(world, (engine) => send(engine, key)))
  const eraser = party(world, ({ threads, controls }, threadStorage) =>
    erasePerson({ ...world, threadStorage, threads, usage: controls.usage }, 'ann', () => undefined),
  )
  for (let open; (open = [...senders, eraser].filter(({ outcome }) => !outcome)).length > 0;) {
    const next = chance.pick(open)
    for (let calls = chance.pick([1, 1, 2, 3, 5, 8, 20, 60]); calls > 0 && !next.outcome; calls--) {
      next.step(chance)
      await new Promise(setImmediate)
    }
  }
  const isKept = JSON.stringify(await dump(world.threadStorage)).includes(SECRET)
  return { seed, isKept, erasure: eraser.outcome, sends: senders.map(({ outcome }) => outcome) }
}

test('no copy outlasts the erasure, and a task that crosses it is either begun or refused as erased', async () => {
  const runs = []
  for (let seed = 0; seed < SEEDS; seed++) runs.push(await cross(seed))
  expect(runs.filter(({ isKept, erasure }) => isKept || erasure !== 'done')).toEqual([])
  expect([...new Set(runs.flatMap(({ sends }) => sends))].sort()).toEqual(['done', 'thread_erased'])
}, 120_000)
