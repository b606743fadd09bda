// Presses a card's buttons, and fills in its inputs, from lines that are typed in a terminal.
import type { CardAction, CardInput } from './chat-render'

interface OpenCard {
  actions: CardAction[]
  inputs: CardInput[]
}

interface Press {
  action: CardAction
  values: Record<string, string>
  /** The inputs that are still to be asked for. */
  unasked: CardInput[]
}

function activityOf({ action, values }: Press): object {
  const data = Object.keys(values).length > 0 ? { ...(action.data as object), ...values } : action.data
  if (action.type === 'Action.Submit') return { type: 'message', value: data }
  return { type: 'invoke', name: 'adaptiveCard/action', value: { action: { ...action, data }, trigger: 'manual' } }
}

/** Reads `laptop=15 note=a big one`. A value runs up to the next name. Gives nothing for any other text. */
function valuesIn(text: string, inputs: CardInput[]): Record<string, string> | undefined {
  const [before, ...parts] = text.split(/(?:^|\s)([^\s=]+)\s*=/)
  if (before?.trim() !== '') return undefined
  const values: Record<string, string> = {}
  for (let at = 0; at < parts.length; at += 2) {
    const [name = '', value = ''] = parts.slice(at, at + 2)
    // A name that the card lacks is sent all the same, so that the mistake is told.
    const id = inputs.find((input) => input.id.toLowerCase() === name.toLowerCase())?.id ?? name
    values[id] = value.trim().replace(/^"(.*)"$/, '$1')
  }
  return values
}

export class OpenCards {
  /** The newest comes last. */
  readonly #cards: OpenCard[] = []
  #press: Press | undefined

  /** Gives the line that says how to answer the card. */
  add(card: OpenCard): string {
    this.#cards.push(card)
    const buttons = card.actions.map(({ title }) => `"${title.toLowerCase()}"`).join(' or ')
    const [input] = card.inputs
    return `Type ${buttons}.${input ? ` Values can follow, as in ${input.id}=VALUE.` : ''}`
  }

  /** Whether the next line is the value of an input, which may be empty. */
  get isFillingIn(): boolean {
    return this.#press !== undefined
  }

  /** Gives the activity that a line stands for, or the question for a form's next input. */
  take(line: string): { activity: object } | { question: string } {
    const press = this.#press ?? this.#pressIn(line.replace(/^\//, ''))
    if (!press) return { activity: { type: 'message', text: line } }
    const answered = this.#press && press.unasked.shift()
    if (answered && line !== '') press.values[answered.id] = line
    const [next] = press.unasked
    this.#press = next && press
    return next ? { question: next.question } : { activity: activityOf(press) }
  }

  #pressIn(line: string): Press | undefined {
    for (const [at, { actions, inputs }] of [...this.#cards.entries()].reverse()) {
      for (const action of actions) {
        const rest = line.slice(action.title.length)
        const isNamed = line.toLowerCase().startsWith(action.title.toLowerCase()) && (rest === '' || /^\s/.test(rest))
        const given = isNamed && (rest === '' || inputs.length > 0) && valuesIn(rest, inputs)
        if (!given) continue
        this.#cards.splice(at, 1)
        const shown = Object.fromEntries(inputs.flatMap(({ id, value }) => (value === undefined ? [] : [[id, value]])))
        // A card with one button is a form, and its inputs are asked for one by one.
        return {
          action,
          values: { ...shown, ...given },
          unasked: rest === '' && actions.length === 1 ? [...inputs] : [],
        }
      }
    }
    return undefined
  }
}
