import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
useConsoleStack(async () => (stack = await startConsoleStack('memory')))

const getJson = async (path: string) => (await stack.host.get(path)).json()

test('usage is a chart by day, with the top users and models', async () => {
  stack.answer('hello', { text: 'Little', usage: { input: 10 } }, { text: 'Much', usage: { input: 5000 } })
  for (const name of ['Ann', 'Ben']) {
    await stack.tell(name, 'hello', { from: { id: name.toLowerCase(), name } })
    await stack.connector.waitForMessages(name)
  }
  await waitFor(async () => (await getJson('/api/usage?by=user')).usage.length === 2)
  const page = await stack.open('usage?days=7')
  const days = page.getByRole('list', { name: 'Tokens by day' }).getByRole('listitem')
  await days.and(page.getByLabel(/: 5,010 in, \d+ out, 2 turns$/)).waitFor()
  expect(await days.count()).toBe(7)
  const users = page.getByRole('table', { name: 'Top users' }).getByRole('link')
  await waitFor(async () => String(await users.allInnerTexts()) === 'Ben,Ann')
  await see(page.getByRole('table', { name: 'Top models' }), 'test-model')
})

test('the agent is paused and a tool disabled, with a banner on every screen while they are', async () => {
  const page = await stack.open('controls')
  await button(page, 'Pause…').click()
  await button(page, 'Pause agent').click()
  await button(page, 'Disable by name…').click()
  await page.getByLabel('Tool name').fill(' pay ')
  await button(page, 'Disable tool').click()
  await see(page, 'Disabled pay.')
  expect(await getJson('/api/controls')).toMatchObject({ paused: true, disabledTools: ['pay'] })

  const chat = await stack.open()
  await see(chat.getByRole('banner'), 'The agent is paused.')
  await see(chat.getByRole('banner'), 'Disabled tools: pay.')
  await say(chat, 'kept')
  await button(page, 'Resume').click()
  await button(page, 'Enable').click()
  await page.locator('.banner').waitFor({ state: 'detached' })
  await see(chat, 'Echo: kept')
})

test('a message that is stopped during a pause is said to be skipped, and is', async () => {
  const page = await stack.open('controls')
  await button(page, 'Pause…').click()
  await button(page, 'Pause agent').click()
  await see(page, 'Paused. Every instance')
  const chat = await stack.open()
  await say(chat, 'never mind')
  await button(chat, 'Stop').click()
  await see(chat, 'It is skipped when its turn comes.')
  await button(page, 'Resume').click()
  await see(chat, 'Skipped: stopped before it began')
})

test('a banner shows while the pointer rests on a button, and moves it only once the pointer has left', async () => {
  const page = await stack.open()
  const earlier = button(page, 'Earlier chats')
  await earlier.hover()
  const place = await earlier.boundingBox()
  const disable = (disabledTools: string[]) =>
    page.request.put(`${stack.host.url}/api/controls`, { data: { disabledTools }, failOnStatusCode: true })
  await disable(['grant'])
  await refreshUntil(page, () => page.getByText('Disabled tools: grant.').isVisible())
  expect(await earlier.boundingBox()).toEqual(place)
  await page.mouse.move(0, 0)
  await waitFor(async () => (await earlier.boundingBox()).y > place.y)
  await disable([])
})

test('a rating links to its turn', async () => {
  const inTeams = { channelId: 'msteams' }
  for (const text of ['one', 'two']) await stack.tell('rated', text, inTeams)
  await stack.connector.waitForMessages('rated', 2)
  const first = stack.connector.calls.find(({ activity }) => activity?.text === 'Echo: one')
  await stack.tell('rated', undefined, {
    ...inTeams,
    type: 'invoke',
    name: 'message/submitAction',
    replyToId: first.id,
    value: { actionName: 'feedback', actionValue: { reaction: 'dislike', feedback: '{"feedbackText":"Too short"}' } },
  })
  const page = await stack.open('ratings')
  const rating = page.getByRole('listitem').filter({ hasText: 'Too short' })
  await see(rating, 'Disliked')
  await rating.getByRole('link').click()
  await see(page.locator('section[aria-current=true]'), 'Echo: one')
})

test('a screen whose function is not served is not offered, and an app with keys loads nothing for signing in', async () => {
  const page = await stack.browser.open('about:blank')
  const paths = []
  page.on('request', (request) => paths.push(new URL(request.url()).pathname))
  await page.route('**/config.json', (route) => route.fulfill({ json: { functions: ['threads', 'console'] } }))
  await page.goto(`${stack.host.url}/api/console#/usage`)
  await see(page, 'There is no such page')
  expect(await page.getByRole('navigation').getByRole('link').allInnerTexts()).toEqual([
    'Threads',
    'Needs attention',
    'Ratings',
  ])
  expect(paths.filter((path) => /controls|usage|open-id/.test(path))).toEqual([])
})
