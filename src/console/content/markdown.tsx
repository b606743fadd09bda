import MarkdownIt, { type Token } from 'markdown-it'
import { h, type ComponentChild, type VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { LongText } from '../parts/values'
import { OutsideLink } from './link'

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true })
// Or "setup.py" would be a link.
parser.linkify.set({ fuzzyLink: false })

/** The parser's tokens become elements, so no text is ever read as HTML. */
export function Markdown({ text }: { text: string }): VNode {
  return useMemo(
    () => (
      <div class="markdown" dir="auto">
        <LongText text={text} atFirst={50_000} draw={(part) => elementsOf(parser.parse(part, {}))} />
      </div>
    ),
    [text],
  )
}

function elementsOf(tokens: Token[], inCell = false): ComponentChild[] {
  const around: [Token, ComponentChild[]][] = []
  let children: ComponentChild[] = []
  for (const token of tokens) {
    if (token.nesting === 0) {
      children.push(leaf(token, inCell || around.at(-1)?.[0].type === 'td_open'))
    } else if (token.nesting === 1) {
      around.push([token, children])
      children = []
    } else {
      const [opening, siblings] = around.pop()!
      siblings.push(container(opening, children))
      children = siblings
    }
  }
  return children
}

function leaf(token: Token, inCell: boolean): ComponentChild {
  switch (token.type) {
    case 'inline':
      return elementsOf(token.children ?? [], inCell)
    // A table's row is one line of Markdown, so models break a cell's lines with this tag.
    case 'text':
      return inCell ? token.content.split(/<br ?\/?>/i).map((line, n) => [n > 0 && <br />, line]) : token.content
    case 'code_inline':
      return <code>{token.content}</code>
    case 'fence':
    case 'code_block':
      return (
        <pre>
          <code>{token.content}</code>
        </pre>
      )
    case 'softbreak':
    case 'hardbreak':
      return <br />
    case 'hr':
      return <hr />
    // Loading it would tell its host whatever the model put into the address.
    case 'image':
      return <OutsideLink href={token.attrGet('src')}>Image{token.content && `: ${token.content}`}</OutsideLink>
    default:
      return token.content
  }
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  const { tag, hidden } = token
  if (hidden) return children
  switch (token.type) {
    case 'link_open':
      return <OutsideLink href={token.attrGet('href')}>{children}</OutsideLink>
    // Below the page's own headings.
    case 'heading_open':
      return h(`h${Math.min(6, Number(tag[1]) + 2)}`, null, children)
    case 'ordered_list_open':
      return <ol start={Number(token.attrGet('start') ?? 1)}>{children}</ol>
    case 'table_open':
      return (
        <div class="scrolls">
          <table>{children}</table>
        </div>
      )
    case 'th_open':
    case 'td_open':
      return h(tag, { style: { textAlign: String(token.attrGet('style')).split(':')[1] } }, children)
    default:
      return h(tag, null, children)
  }
}
