import type { ComponentChildren, VNode } from 'preact'
import { useCallback, useEffect, useState } from 'preact/hooks'
import { serves } from '../account/site'
import { getJson } from '../api/request'
import type { Answer, Thread, UsageRow } from '../api/shapes'
import { count, tokens } from '../format'
import { Loaded } from '../parts/loaded'
import { Empty } from '../parts/states'

const DAY_MS = 86_400_000
const PERIODS = [7, 30, 90]
const TOP = 10

const total = ({ inputTokens, outputTokens }: UsageRow): number => inputTokens + outputTokens
const compact = new Intl.NumberFormat('en', { notation: 'compact' })

async function loadUsage(length: number): Promise<Record<'days' | 'users' | 'models', UsageRow[]>> {
  const dates = Array.from({ length }, (_, n) =>
    new Date(Date.now() - (length - 1 - n) * DAY_MS).toISOString().slice(0, 10),
  )
  const read = async (by: string, limit?: number): Promise<UsageRow[]> =>
    (
      await getJson<Answer<'getUsage'>>('usage', {
        query: { from: dates[0], to: dates.at(-1), by, limit },
        seconds: 60,
      })
    ).usage
  const [used, users, models] = await Promise.all([read('day'), read('user', TOP), read('model')])
  const none = { turns: 0, inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 }
  return { days: dates.map((key) => used.find((row) => row.key === key) ?? { key, ...none }), users, models }
}

export function UsageView({ days: asked }: { days: number }): VNode {
  const length = PERIODS.includes(asked) ? asked : 30
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Usage</h1>
          <p class="quiet">Tokens by UTC day. Counts may lag by seconds.</p>
        </div>
        <select
          aria-label="Period"
          value={length}
          onChange={({ currentTarget }) => (location.hash = `#/usage?days=${currentTarget.value}`)}
        >
          {PERIODS.map((period) => (
            <option value={period}>Last {period} days</option>
          ))}
        </select>
      </header>
      <Loaded load={useCallback(() => loadUsage(length), [length])}>
        {({ days, users, models }) =>
          days.some((day) => day.turns + total(day) > 0) ? (
            <>
              <Chart days={days} />
              <div class="side-by-side">
                <Top
                  title="Top users"
                  rows={users}
                  label={({ key, name }) =>
                    key ? <UserName id={key} name={name} /> : <span class="quiet">No user, or erased</span>
                  }
                />
                <Top title="Top models" rows={models} label={({ key }) => key} />
              </div>
            </>
          ) : (
            <Empty icon="chart" title="No usage in this period" />
          )
        }
      </Loaded>
    </div>
  )
}

function Chart({ days }: { days: UsageRow[] }): VNode {
  const most = Math.max(1, ...days.map(total))
  const sum = (of: (row: UsageRow) => number): number => days.reduce((all, day) => all + of(day), 0)
  const height = (part: number): { height: string } => ({ height: `${(part / most) * 100}%` })
  return (
    <section class="card">
      <header class="card-head">
        <h2>{count(sum(total), 'token')}</h2>
        <span class="quiet">
          in{' '}
          {count(
            sum(({ turns }) => turns),
            'turn',
          )}
        </span>
        <span class="totals legend quiet">
          <i class="input" /> Input <i class="cached" /> Cached input <i class="output" /> Output
        </span>
      </header>
      <div class="card-body chart">
        <small class="quiet">{compact.format(most)}</small>
        <ol aria-label="Tokens by day">
          {days.map((day) => {
            const label = `${day.key}: ${tokens(day) || 'no tokens'}, ${count(day.turns, 'turn')}`
            return (
              <li key={day.key} title={label} aria-label={label}>
                <i class="output" style={height(day.outputTokens)} />
                <i class="input" style={height(day.inputTokens - day.cachedInputTokens)} />
                <i class="cached" style={height(day.cachedInputTokens)} />
              </li>
            )
          })}
        </ol>
        <small class="quiet axis">
          <span>{days[0]?.key}</span>
          <span>{days.at(-1)?.key}</span>
        </small>
      </div>
    </section>
  )
}

/** Someone who spoke only in groups has no thread to link to. Usage that release 2 counted has no names, but a thread has. */
function UserName({ id, name }: { id: string; name?: string }): VNode {
  const [own, setOwn] = useState<Thread>()
  useEffect(() => {
    if (!serves('threads')) return
    getJson<Answer<'listThreads'>>('threads', { query: { userId: id, limit: 1 }, unasked: true }).then(
      ({ threads }) => setOwn(threads[0]),
      () => undefined,
    )
  }, [id])
  const shown = <bdi title={id}>{name || own?.user?.name || id}</bdi>
  return own ? <a href={`#/threads?${new URLSearchParams({ q: id })}`}>{shown}</a> : shown
}

function Top({
  title,
  rows,
  label,
}: {
  title: string
  rows: UsageRow[]
  label(row: UsageRow): ComponentChildren
}): VNode {
  const top = rows.toSorted((a, b) => total(b) - total(a)).slice(0, TOP)
  return (
    <section class="card">
      <table class="figures" aria-label={title}>
        <thead>
          <tr>
            <th>
              <h2>{title}</h2>
            </th>
            <th>Turns</th>
            <th>Tokens</th>
          </tr>
        </thead>
        <tbody>
          {top.map((row) => (
            <tr key={row.key}>
              <td>{label(row)}</td>
              <td>{row.turns.toLocaleString('en')}</td>
              <td title={tokens(row)}>{total(row).toLocaleString('en')}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  )
}
