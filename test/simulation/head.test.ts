import { execFileSync } from 'node:child_process'

const SCHEDULES = [
  ...['chat:waitInLine', 'chat:rollback', 'chat:grant', 'chat:order', 'chat:remind', 'chat:channel', 'chat:/kill'],
  ...[
    'chat:brokenConnection',
    'crowd:parts',
    'erasure:firstMessage',
    'callers:replace',
    'delegation:clerk-asked',
    'stops:1',
    'stops:2',
  ],
  ...['teams:1', 'teams:2', 'teams:3', 'tasks:misfit'],
]

// It has a process of its own, since Jest would compile the compiled code again.
const script = `
  const heads = require('./world/head')
  const isSet = {}
  const note = (value, path) => {
    if (Array.isArray(value)) (value.length > 0 ? value : [undefined]).forEach((one) => note(one, path))
    else if (value && typeof value === 'object') {
      isSet[path] = true
      for (const [name, part] of Object.entries(value)) note(part, path + '.' + name)
    } else isSet[path] ||= Boolean(value)
  }
  const { readHead } = heads
  heads.readHead = (...args) => {
    const read = readHead(...args)
    note(read.facts, 'head')
    return read
  }
  const { runSchedule } = require('./schedules')
  void (async () => {
    for (const name of ${JSON.stringify(SCHEDULES)}) await runSchedule(name)
    console.log(JSON.stringify(isSet))
  })()`

test('each fact that the checker reads from a head is set in some schedule, so no check is blind', () => {
  const isSet = JSON.parse(execFileSync(process.execPath, ['-e', script], { cwd: __dirname, encoding: 'utf8' }))
  expect(isSet).toMatchObject({ 'head.lease.token': true })
  expect(Object.keys(isSet).filter((path) => !isSet[path])).toEqual([])
})
