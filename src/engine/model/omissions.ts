// Parts of a history that the model has stopped accepting. They stay stored, and are left out of each later prompt.
import type { ModelMessage } from 'ai'
import { mapFiles, nameOnly } from '../../agent/model/parts'
import { isSealed, unsealed } from '../../agent/model/sealed'
import type { Omission } from '../../record/head'
import * as forModel from '../../words/for-model'

/** A history as the model gets it, and what else could be left out of it, oldest first. */
export interface History {
  messages: ModelMessage[]
  omissible: Record<'sealed' | 'files' | 'messages', Omission[]>
}

/** `positions` are those of the messages in the stored history. */
export function withOmissions(messages: ModelMessage[], positions: number[], omitted: Omission[] = []): History {
  const sealedUpTo = Math.max(0, ...omitted.map((omission) => Number(/^sealed (\d+)$/.exec(omission)?.[1] ?? 0)))
  const isOmitted = new Set(omitted)
  const omissible: History['omissible'] = { sealed: [], files: [], messages: [] }
  const shown = messages.map((message, index): ModelMessage => {
    const position = positions[index] ?? 0
    if (isOmitted.has(`message ${position}`)) {
      // A call whose result is missing gets one that says so, in mend-prompt.ts.
      if (message.role === 'tool') return { role: 'tool', content: [] }
      return { role: message.role, content: forModel.MESSAGE_LEFT_OUT }
    }
    omissible.messages.push(`message ${position}`)
    if (position > sealedUpTo && isSealed(message)) omissible.sealed = [`sealed ${position}`]

    const files: Omission[] = []
    let fromLast = 0
    const [kept = message] = mapFiles([position <= sealedUpTo ? unsealed(message) : message], (file) => {
      const omission: Omission = `file ${position}.${fromLast++}`
      if (isOmitted.has(omission)) return nameOnly(file)
      files.unshift(omission)
      return file
    })
    omissible.files.push(...files)
    return kept
  })
  return { messages: shown, omissible }
}

type Accepts = (omitted: Omission[]) => Promise<boolean>

/** The model accepts the prompt without all of the candidates. Gives the one that it refuses, or else the fewest of the oldest. */
export async function fewestOf(candidates: Omission[], accepts: Accepts): Promise<Omission[]> {
  let [tooFew, enough] = [0, candidates.length]
  while (enough - tooFew > 1) {
    // It starts small because a refusal costs nothing, and an answer does.
    const count = Math.min(2 * tooFew + 1, Math.floor((tooFew + enough) / 2))
    if (await accepts(candidates.slice(0, count))) enough = count
    else tooFew = count
  }
  const last = candidates.slice(enough - 1, enough)
  return enough > 1 && (await accepts(last)) ? last : candidates.slice(0, enough)
}

/** The sealed reasoning and the files that must go. Empty if they are not why the model refuses the prompt. */
export async function refusedParts({ sealed, files }: History['omissible'], accepts: Accepts): Promise<Omission[]> {
  if (sealed.length > 0 && (await accepts(sealed))) return sealed
  if (files.length === 0) return []
  for (const others of sealed.length > 0 ? [[], sealed] : [[]]) {
    const acceptsWithout: Accepts = (some) => accepts([...others, ...some])
    if (await acceptsWithout(files)) return [...others, ...(await fewestOf(files, acceptsWithout))]
  }
  return []
}
