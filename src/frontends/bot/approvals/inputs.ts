// The inputs of a card. Each has its field's name as its id, and what was wrong with its value stands below it.
import type { FormField, Problems } from '../../../engine/ports'
import { PROBLEMS } from '../../../words/requests'
import { visible } from './argument-fields'

/** What someone has sent, and why it was refused. */
export interface Refused {
  typed: Record<string, unknown>
  problems: Problems
}

/** A `TextRun` is the one element whose text is not read as Markdown. */
export const plain = (text: string, style?: object, block?: object): object => ({
  type: 'RichTextBlock',
  inlines: [{ type: 'TextRun', text, ...style }],
  ...block,
})

const problemBlock = (text: string, block?: object): object => plain(visible(text), { color: 'Attention' }, block)

function elementOf(field: FormField, given: unknown): { type: string } & Record<string, unknown> {
  const value = given === undefined || given === null || given === '' ? undefined : String(given)
  const choiceSet = (choices: object[]): { type: string } & Record<string, unknown> => ({
    ...{ type: 'Input.ChoiceSet', style: 'compact', choices, value },
  })
  switch (field.kind) {
    case 'text':
      return { type: 'Input.Text', value, maxLength: field.maxLength, isMultiline: value?.includes('\n') || undefined }
    case 'number':
      return { type: 'Input.Number', value: value && Number.isFinite(Number(value)) ? Number(value) : undefined }
    case 'date':
      return { type: 'Input.Date', value: value?.slice(0, 10) }
    case 'boolean':
      if (!field.empty || field.value !== undefined)
        return { type: 'Input.Toggle', title: 'Yes', value: value ?? 'false' }
      // A toggle always sends yes or no, and this field may be left open.
      return choiceSet([true, false].map((one) => ({ title: one ? 'Yes' : 'No', value: String(one) })))
    case 'choice':
      return {
        ...choiceSet(field.choices.map(String).map((one) => ({ title: one, value: one }))),
        isMultiSelect: field.many,
      }
  }
}

/** With `marksRequired`, the client itself stops every button of the card while such an input is empty. */
export function inputBlocks(fields: FormField[], marksRequired: boolean, refused?: Refused): object[] {
  const typed = new Map(Object.entries(refused?.typed ?? {}))
  const problems = new Map(Object.entries(refused?.problems ?? {}))
  const inputs = fields.flatMap((field) => {
    const { name: id, label, empty } = field
    const element = elementOf(field, typed.has(id) ? String(typed.get(id) ?? '').slice(0, 4000) : field.value)
    const isRequired = marksRequired && !empty && field.kind !== 'boolean' && !element.isMultiSelect
    const input = { ...element, id, label, ...(isRequired && { isRequired, errorMessage: PROBLEMS.required }) }
    const problem = problems.get(id)
    problems.delete(id)
    return problem === undefined ? [input] : [input, problemBlock(`${label}: ${problem}`, { spacing: 'Small' })]
  })
  const others = [...problems]
    .slice(0, 5)
    .map(([name, problem]) => (name ? `${name.slice(0, 100)}: ${problem}` : problem))
  return [...inputs, ...others.map((text) => problemBlock(text))]
}
