import { defineAgent } from 'turnkeep'
import { Calendar } from '../../src/agent/calendar'

function times(cron, timeZone, from, count) {
  const calendar = new Calendar('s', { cron, timeZone })
  let at = Date.parse(from)
  return Array.from({ length: count }, () => new Date((at = calendar.after(at))).toISOString().slice(5, 16)).join(' ')
}

test.each([
  ['a skipped time', '30 2 * * *', 'Europe/Oslo', '2026-03-28T00:00Z', '03-28T01:30 03-29T01:30 03-30T00:30'],
  ['a skipped time, from after the jump', '30 2 * * *', 'Europe/Oslo', '2026-03-29T01:10Z', '03-29T01:30 03-30T00:30'],
  ['a skipped midnight', '0 0 * * *', 'America/Santiago', '2026-09-05T12:00Z', '09-06T04:00 09-07T03:00'],
  ['a time that comes twice', '30 2 * * *', 'Europe/Oslo', '2026-10-24T12:00Z', '10-25T00:30 10-26T01:30'],
  ['that time, from between the two', '30 1 * * *', 'America/New_York', '2026-11-01T06:10Z', '11-02T06:30'],
  ['a change of half an hour', '15 2 * * *', 'Australia/Lord_Howe', '2026-10-03T00:00Z', '10-03T15:45 10-04T15:15'],
  ['each hour, in autumn', '0 * * * *', 'Europe/Oslo', '2026-10-24T23:10Z', '10-25T00:00 10-25T01:00 10-25T02:00'],
  ['each hour, in spring', '0 * * * *', 'Europe/Oslo', '2026-03-28T23:10Z', '03-29T00:00 03-29T01:00 03-29T02:00'],
  [
    'weekdays, typed loosely',
    ' 0  8 ? * Mon-fri\n',
    ' asia/kathmandu ',
    '2026-01-02T00:00Z',
    '01-02T02:15 01-05T02:15',
  ],
  ['UTC by default', '@daily', undefined, '2026-01-02T00:00Z', '01-03T00:00'],
])('%s', (_name, cron, timeZone, from, expected) => {
  expect(times(cron, timeZone, from, expected.split(' ').length)).toBe(expected)
})

test.each([
  [{ cron: '0 8 * *' }, /Schedule "s": "cron" takes minute/],
  [{ cron: '61 8 * * *' }, /minute: 61/],
  [{ cron: '08:00' }, /"cron" takes minute/],
  [{ cron: undefined }, /"cron" takes minute/],
  [{ cron: '0 0 30 2 *' }, /never comes/],
  [{ timeZone: 'Europe/Olso' }, /"Europe\/Olso" is not one/],
  [{ timezone: 'Europe/Oslo' }, /Write "timeZone"/],
  [{ run: undefined }, /a function "run"/],
])('%j is refused', (mistake, message) => {
  expect(() => defineAgent({ schedules: { s: { cron: '0 8 * * *', run() {}, ...mistake } } })).toThrow(message)
})
