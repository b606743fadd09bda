import assert from 'node:assert/strict'
import { defineAgent } from 'turnkeep'
import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'

const chat = testAgent(defineAgent({ instructions: 'Be brief.' }), { model: scriptedModel(['Hello!']) })
assert.deepEqual(await chat.say('Hi'), ['Hello!'])

await checkCrashes(async () => {
  let charges = 0
  const shop = defineAgent({ commands: { '/buy': (turn) => turn.step('charge', () => ++charges) } })
  await testAgent(shop).say('/buy')
  assert.ok(charges <= 1, `Charged ${charges} times.`)
})
