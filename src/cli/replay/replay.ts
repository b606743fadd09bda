import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { SingleBar } from 'cli-progress'
import pMap from 'p-map'
import type { Model } from '../../agent/model/ports'
import { messageOf, TurnkeepError } from '../../errors'
import type { Runtime } from '../../functions/runtime'
import { recordedTurn } from '../../testing/replay/recorded-turn'
import { replayRecorded } from '../../testing/replay/replay-turn'
import { agentPath, localRuntime, settingsHelp, settingsOption } from '../operate/local-runtime'
import { storedRuntime } from '../operate/stored-runtime'
import { chooseTurns, exportsInFiles, exportsRatedDown, type ChosenTurn } from './chosen-turns'
import { counted, verdictOf, type Finding } from './findings'
import { htmlReport } from './html-report'
import { textReport } from './text-report'
import { fixtureOf, writeTest } from './turn-test'

export const help = `Usage: turnkeep replay [agent-module] [FILE...] [options]

Runs recorded turns again with this agent and its model, and shows what would be different. A FILE is the export of a
thread or of a person. Calls get their recorded results, so no tool or step runs, and nothing is sent or stored.
beforeTurn, beforeReply and handlers do run, on an empty storage of their own.
It exits with 1 if the effects of any turn changed, or if a turn could not be replayed.

  --rated-down     Only the turns that were rated down. With no FILE, those in the app's storage.
  --thread ID      Only this thread.
  --turn N         Only this turn.
  --repeat N       Replay each turn N times, to see how steady a change is.
  --concurrency N  How many turns are replayed at a time. 4 by default.
  --out FILE       Where the HTML report goes. replay.html by default.
  --test FILE      Replay nothing, and write a test and its fixture from one turn. With --rated-down, the latest.
  ${settingsHelp}`

const text = { type: 'string' } as const
const options = {
  ...{ ...settingsOption, thread: text, turn: text, repeat: text, concurrency: text, test: text },
  'rated-down': { type: 'boolean', default: false },
  out: { type: 'string', default: 'replay.html' },
} as const

/** With a wrong key or address, every turn would fail in the same way. */
const FAILURES_BEFORE_GIVING_UP = 8

const invalid = (message: string): Error => new TurnkeepError('invalid_arguments', message)

function wholeNumber(name: string, given: string | undefined): number | undefined {
  if (given === undefined) return undefined
  if (!/^\s*0*[1-9]\d{0,8}\s*$/.test(given))
    throw invalid(`--${name} takes a whole number above 0, and not "${given}".`)
  return Number(given)
}

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
  const [turn, repeat = 1, concurrency = 4] = (['turn', 'repeat', 'concurrency'] as const).map((name) =>
    wholeNumber(name, values[name]),
  )
  const isModule = (path: string): boolean => /\.[cm]?[jt]s$/i.test(path)
  const files = positionals.filter((path) => !isModule(path))
  const app = { values, positionals: positionals.filter(isModule) }
  const ratedDown = values['rated-down']
  if (files.length === 0 && !ratedDown) throw invalid('Name the exports to replay, or pass --rated-down.')
  if (!/\.html?$/i.test(values.out)) throw invalid('--out takes the name of an .html file.')
  const fixture = values.test === undefined ? undefined : fixtureOf(values.test)

  const runtime = await (files.length > 0 ? localRuntime(app) : storedRuntime(app))
  const exports = await (files.length > 0 ? exportsInFiles(files) : exportsRatedDown(runtime.engine.threads))
  const { turns, skipped } = chooseTurns(exports, { ratedDown, turn, thread: values.thread?.trim() })
  for (const [why, count] of skipped) console.log(`Skipping ${counted(count, 'turn')}, because ${why}.`)
  if (turns.length === 0) {
    // An app that nobody has complained of is no failure. An export or a choice that holds no turn is a mistake.
    if (!ratedDown || (values.test ?? values.thread ?? turn)) throw invalid('There is no such turn to replay.')
    console.log('No turn has been rated down.')
    return 0
  }

  if (values.test !== undefined) {
    const { exported, turn: chosen } = turnForTest(turns, ratedDown)
    writeTest(values.test, agentPath(app), recordedTurn(exported, chosen))
    console.log(
      `Wrote ${values.test} from turn ${chosen} of thread ${exported.thread.id}. It fails until you add your assertion.`,
    )
    console.log(`${fixture} holds a person's words. Read it before you commit it.`)
    return 0
  }

  const out = resolve(values.out)
  mkdirSync(dirname(out), { recursive: true })
  const findings = await replayAll(runtime, turns, repeat, concurrency)
  console.log(textReport(findings))
  writeFileSync(out, htmlReport(findings))
  console.log(`Both sides of each turn are in ${values.out}, which holds people's words.`)
  return findings.some((finding) => ['effects', 'failed'].includes(verdictOf(finding))) ? 1 : 0
}

function turnForTest(turns: ChosenTurn[], ratedDown: boolean): ChosenTurn {
  if (turns.length > 1 && !ratedDown) {
    throw invalid(
      `A test is made of one turn, and there are ${turns.length}. Choose with --turn, --thread or --rated-down.`,
    )
  }
  return turns.reduce((latest, one) => ((one.ratedDownAt ?? '') >= (latest.ratedDownAt ?? '') ? one : latest))
}

async function replayAll(
  runtime: Runtime,
  turns: ChosenTurn[],
  repeat: number,
  concurrency: number,
): Promise<Finding[]> {
  const agent = { ...runtime.agent, contextTokens: runtime.agent.contextTokens ?? runtime.settings.modelContextTokens }
  const model = agent.model ?? ((await runtime.model()) as Model)
  const calls = repeat * turns.reduce((sum, { steps }) => sum + steps, 0)
  const what = counted(turns.length, 'turn') + (repeat > 1 ? ` ${repeat} times` : '')
  console.log(
    `Replaying ${what} with the model "${model.modelId}": ${counted(calls, 'model call')}, if each takes as many steps as it did.`,
  )
  console.log('No tool or step runs. beforeTurn, beforeReply and handlers do, on an empty storage of their own.')

  const format = '{bar} {value}/{total} replays, {eta_formatted} left'
  const bar = new SingleBar({ format, stream: process.stderr, clearOnComplete: true })
  let [finished, failed] = [0, 0]
  const replay = async ({ exported, turn }: ChosenTurn): Promise<Finding> => {
    const recorded = recordedTurn(exported, turn)
    const { feedback = [] } = recorded.journal
    const complaints = feedback.flatMap(({ reaction, text }) => (reaction === 'dislike' && text) || [])
    const finding: Finding = {
      threadId: exported.thread.id,
      turn,
      question: recorded.input.text,
      complaints,
      replays: [],
    }
    for (let round = 0; round < repeat; round++) {
      try {
        finding.replays.push(await replayRecorded(agent, recorded, () => Promise.resolve(model)))
        finished++
      } catch (error) {
        if (finished === 0 && ++failed >= FAILURES_BEFORE_GIVING_UP) throw error
        finding.failure = messageOf(error)
      }
      bar.increment()
    }
    return finding
  }
  bar.start(turns.length * repeat, 0)
  return pMap(turns, replay, { concurrency }).finally(() => bar.stop())
}
