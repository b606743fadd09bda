import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { startStack } from '../support/api-stack'

test('six turns and an orderly stop of the host leave six in the usage, which is paged by user', async () => {
  const stack = await startStack('blob')
  try {
    const first = await stack.startHost()
    for (let n = 0; n < 6; n++) await first.say(`chat ${n}`, 'hello', { from: { id: `user ${n % 2}` } })
    await first.stop()
    const { read, call } = await stack.startHost()
    const page = await read('usage?by=user&limit=1')
    expect(page.usage).toMatchObject([{ turns: 3 }])
    expect(await read(`usage?by=user&cursor=${page.cursor}`)).toEqual({
      usage: [expect.objectContaining({ turns: 3 })],
    })
    for (const query of ['by=user&cursor=next', 'by=day&limit=1'])
      expect((await call('GET', `usage?${query}`)).status).toBe(400)
  } finally {
    await stack.stop()
  }
})

test('a worker that gets SIGTERM and no hook finishes its writes, and still ends by that signal', () => {
  const script = `
    const { beforeSigterm } = require(${JSON.stringify(join(__dirname, '../../dist/functions/shutdown'))})
    beforeSigterm(() => new Promise((resolve) => setTimeout(resolve, 50)).then(() => console.log('written')))
    setTimeout(() => undefined, 60_000)
    process.kill(process.pid, 'SIGTERM')`
  expect(spawnSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toMatchObject({
    stdout: 'written\n',
    signal: 'SIGTERM',
  })
})
