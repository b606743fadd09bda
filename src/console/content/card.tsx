// A card is shown to be read, and its buttons do nothing here. Its JSON is whatever the agent's code gave.
import type { ComponentChild, VNode } from 'preact'
import { Json } from '../parts/values'
import { OutsideLink } from './link'
import { Markdown } from './markdown'

type Element = Record<string, unknown>

const MAX_DEPTH = 20
/** Where Adaptive Cards and the older kinds keep their parts. */
const LISTS = ['images', 'body', 'items', 'rows']

const textOf = (value: unknown): string => (typeof value === 'string' || typeof value === 'number' ? `${value}` : '')
const listOf = (value: unknown): Element[] =>
  Array.isArray(value)
    ? value.map((item: unknown) => (typeof item === 'string' ? { text: item } : (Object(item) as Element)))
    : []

export function Card({ card }: { card: unknown }): VNode {
  return (
    <div class="sent-card" role="group" aria-label="Card">
      {draw(Object(card) as Element, 0)}
      <details>
        <summary class="quiet">JSON</summary>
        <Json value={card} />
      </details>
    </div>
  )
}

function draw(element: Element, depth: number): ComponentChild {
  const { type, title, subtitle, text, label, url, altText, placeholder, value, weight, size } = element
  if (depth > MAX_DEPTH || element.isVisible === false) return null
  const all = (list: unknown): ComponentChild[] => listOf(list).map((part) => draw(part, depth + 1))
  if (type === 'Image' || (!type && url)) return <OutsideLink href={url}>Image {textOf(altText)}</OutsideLink>
  if (textOf(type).startsWith('Input.')) {
    const choices = listOf(element.choices).map((choice) => textOf(choice.title))
    return (
      <p>
        {textOf(label ?? title)}{' '}
        <span class="inert-control">{textOf(value ?? placeholder) || choices.join(' / ') || '…'}</span>
      </p>
    )
  }
  const words =
    textOf(text ?? element.codeSnippet) ||
    listOf(element.inlines)
      .map((run) => textOf(run.text))
      .join('')
  const facts = listOf(element.facts)
  const columns = type === 'TableRow' ? element.cells : type === 'ColumnSet' && element.columns
  const actions = listOf(element.actions ?? element.buttons)
  return (
    <div class={/bolder|large/i.test(textOf(weight) + textOf(size)) ? 'card-part strong' : 'card-part'}>
      {textOf(title) && <b>{textOf(title)}</b>}
      {textOf(subtitle) && <span class="quiet">{textOf(subtitle)}</span>}
      {words && <Markdown text={words} />}
      {facts.length > 0 && (
        <dl>
          {facts.map((fact) => (
            <>
              <dt>{textOf(fact.title ?? fact.key)}</dt>
              <dd>{textOf(fact.value)}</dd>
            </>
          ))}
        </dl>
      )}
      {LISTS.map((name) => all(element[name]))}
      {columns ? <div class="columns">{all(columns)}</div> : null}
      {actions.length > 0 && (
        <div class="actions">
          {actions.map((action) => (
            <span class="inert-control">
              <OutsideLink href={action.type === 'openUrl' ? action.value : action.url}>
                {textOf(action.title)}
              </OutsideLink>
            </span>
          ))}
        </div>
      )}
    </div>
  )
}
