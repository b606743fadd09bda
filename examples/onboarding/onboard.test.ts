// Run with: npx turnkeep test examples/onboarding
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { checkCrashes, testAgent } from 'turnkeep/testing'
import { agent } from './onboard'
import { startOffice } from './stand-ins/office'

const office = await startOffice()
after(() => office.close())
Object.assign(process.env, { DIRECTORY_URL: office.url, SUPPLIER_URL: office.url })

const kim = { employeeId: 'E-7', name: 'Kim', startsOn: '2027-04-01', manager: 'mia', deputy: 'dev' }

/** A new app and an empty office, a month before Kim's first day. */
async function hired() {
  office.reset()
  const app = testAgent(agent, { now: new Date('2027-03-01T09:00:00Z') })
  const [mia, dev] = [app.as('mia'), app.as('dev')]
  const { id } = await app.tasks.start('onboard', kim)
  return { app, mia, dev, id, task: async () => (await app.tasks.get(id))! }
}

test('the manager chooses, the laptop comes, and the manager hears of it on the first day', async () => {
  const { app, mia, id, task } = await hired()
  await mia.answer({ laptop: '15' })
  await app.tasks.signal(id, 'delivered', { serial: 'C02' })
  assert.deepEqual(await mia.advance({ days: 30 }), [])
  assert.match(`${await mia.advance({ days: 1 })}`, /A-1 and the laptop are ready for Kim/)
  assert.deepEqual((await task()).result, { account: 'A-1', order: 'O-2', delivery: { serial: 'C02' } })
})

test('a silent manager is reminded, and then the deputy is asked too', async () => {
  const { app, mia, dev } = await hired()
  assert.equal((await mia.advance({ days: 2, hours: 1 })).length, 1)
  assert.equal(dev.replies.length, 0)
  await app.advance({ days: 2 })
  await dev.answer({ laptop: '13' })
  assert.equal(office.changes.at(-1), 'ordered O-2, a 13-inch laptop')
})

test('if nobody answers, the task fails and the account is deleted', async () => {
  const { app, task } = await hired()
  await app.advance({ days: 8 })
  assert.match(`${(await task()).error}`, /Nobody chose a laptop/)
  assert.deepEqual(office.changes, ['created A-1 for Kim', 'deleted A-1'])
})

test('the manager hears of a late laptop, and one that never comes is cancelled', async () => {
  const { app, mia, task } = await hired()
  await mia.answer({ laptop: '15' })
  assert.match(`${await mia.advance({ days: 11 })}`, /is late/)
  await app.advance({ days: 20 })
  assert.equal((await task()).status, 'failed')
  assert.equal(office.held.size, 0)
})

test('a cancellation undoes the steps, the newest first', async () => {
  const { app, mia, id } = await hired()
  await mia.answer({ laptop: '15' })
  assert.equal((await app.tasks.cancel(id)).status, 'cancelled')
  assert.deepEqual(office.changes.slice(2), ['cancelled O-2', 'deleted A-1'])
})

test('wherever a crash comes, there is one account and at most one order', async () => {
  await checkCrashes(async () => {
    const { mia, task } = await hired()
    await mia.answer({ laptop: '15' })
    const { status } = await task()
    // A crash just as the order begins leaves it unknown, though nothing was sent.
    assert.match(`${status} ${[...office.held]}`, /^(waiting A-1,O-2|needsAttention A-1(,O-2)?)$/)
  })
})
