import { mutations } from './mutations'
import { fileOf } from './rules'

test.each(mutations)('the rules behind $without can be found by name', ({ breaks }) => {
  expect(Object.keys(breaks).map(fileOf)).not.toEqual([])
})

test('no two mutations have one name', () => {
  expect(new Set(mutations.map(({ without }) => without)).size).toBe(mutations.length)
})

test.each(['noSuchRule', 'HeadStore.noSuchMethod', 'no-such-file:holdLease', 'HeadStore.wake'])(
  'an error says that there is no rule %s',
  (rule) => expect(() => fileOf(rule)).toThrow(`No rule is named ${rule}.`),
)

test('a name that several files use needs the name of its file', () => {
  expect(() => fileOf('handle')).toThrow(/handle is declared in .* and .* Name the file too/)
  expect(fileOf('turn-worker:handle')).toMatch(/turn-worker\.js$/)
})
