// The turns that the command is to replay: those of exports, or those that were rated down in an app.
import { existsSync, statSync } from 'node:fs'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import pMap from 'p-map'
import { TurnkeepError } from '../../errors'
import { eventsOf, whyNotReplayable } from '../../testing/replay/recorded-turn'
import { asThreadExport, type ThreadExport } from '../../testing/replay/thread-export'
import type { Threads } from '../../threads/threads'
import { readJsonFile } from '../project/json-file'

export interface ChosenTurn {
  exported: ThreadExport
  turn: number
  /** When it was last rated down, if it was. */
  ratedDownAt: string | undefined
  /** How often it called the model. */
  steps: number
}

const EXPORTS_AT_ONCE = 4

function withChildren(value: unknown, name: string): ThreadExport[] {
  const exported = asThreadExport(value, name)
  return [
    exported,
    ...(exported.children ?? []).flatMap((child) => withChildren(child, `A sub-agent's thread in ${name}`)),
  ]
}

/** A file holds a thread's export, or a person's. */
export async function exportsInFiles(paths: string[]): Promise<ThreadExport[]> {
  const found: ThreadExport[] = []
  for (const path of paths) {
    if (!existsSync(path) || !statSync(path).isFile())
      throw new TurnkeepError('invalid_arguments', `There is no file ${path}.`)
    const value = await readJsonFile(path)
    const { threads } = (value ?? {}) as { threads?: unknown }
    for (const thread of Array.isArray(threads) ? threads : [value]) found.push(...withChildren(thread, path))
  }
  return found
}

export async function exportsRatedDown(threads: Threads): Promise<ThreadExport[]> {
  const ids = new Set<string>()
  let cursor: string | undefined
  do {
    const page = await threads.feedback({ reaction: 'dislike', cursor })
    for (const { threadId } of page.items) ids.add(threadId)
    cursor = page.cursor
  } while (cursor !== undefined)
  const read = async (id: string): Promise<ThreadExport[]> => {
    const pieces = await threads.export(id)
    return pieces ? [JSON.parse(await text(Readable.from(pieces))) as ThreadExport] : []
  }
  return (await pMap(ids, read, { concurrency: EXPORTS_AT_ONCE })).flat()
}

export interface Choice {
  ratedDown: boolean
  thread: string | undefined
  turn: number | undefined
}

/** Each turn once, though several exports hold it. `skipped` counts the others by their reason. */
export function chooseTurns(
  exports: ThreadExport[],
  choice: Choice,
): { turns: ChosenTurn[]; skipped: Map<string, number> } {
  const turns = new Map<string, ChosenTurn>()
  const skipped = new Map<string, number>()
  for (const exported of exports.filter(({ thread }) => (choice.thread ?? thread.id) === thread.id)) {
    for (const journal of exported.turns.filter(({ turn }) => (choice.turn ?? turn) === turn)) {
      const { turn, feedback = [] } = journal
      const ratedDownAt = feedback.findLast(({ reaction }) => reaction === 'dislike')?.time
      if (choice.ratedDown && !ratedDownAt) continue
      const why = whyNotReplayable(journal)
      if (why) skipped.set(why, (skipped.get(why) ?? 0) + 1)
      else
        turns.set(`${turn} ${exported.thread.id}`, {
          exported,
          turn,
          ratedDownAt,
          steps: eventsOf(journal, 'step').length,
        })
    }
  }
  return { turns: [...turns.values()], skipped }
}
