import { memo, type ReactNode } from 'react'
import Markdown, { type Components } from 'react-markdown'
import breaks from 'remark-breaks'
import gfm from 'remark-gfm'
import { isDelayNotice, type MessagePart } from './api'
import { EarlierCall } from './call'

function Link({ href = '', children }: { href?: string; children?: ReactNode }): ReactNode {
  if (!/^(https?|mailto):/i.test(href)) return children
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  )
}

const components: Components = {
  a: Link,
  // Loading an image would tell its host whatever the model has put into the address.
  img: ({ src, alt }) => <Link href={src}>Image{alt && `: ${alt}`}</Link>,
}

/** The library makes React elements, and shows any HTML in the text as text. */
const Words = memo(({ text }: { text: string }) => (
  <div className="markdown" dir="auto">
    <Markdown remarkPlugins={[gfm, breaks]} components={components}>
      {text}
    </Markdown>
  </div>
))

export function Part({ part }: { part: MessagePart }): ReactNode {
  switch (part.type) {
    case 'text':
      return isDelayNotice(part) ? <p className="delay">{part.text}</p> : <Words text={part.text} />
    case 'source-url':
    case 'source-document':
      return (
        <small className="source">
          <Link href={'url' in part ? part.url : ''}>
            [{part.sourceId}] {part.title}
          </Link>
        </small>
      )
    case 'file': {
      const name = part.filename ?? (part.providerMetadata?.turnkeep?.filename as string | undefined) ?? 'File'
      return (
        <a className="file" href={part.url} download={name}>
          {part.mediaType.startsWith('image/') && <img src={part.url} alt="" />}
          {name}
        </a>
      )
    }
    case 'data-earlier-call':
      return <EarlierCall {...part.data} />
    case 'data-card':
      return <small className="source">The agent sent a card, which this page does not draw.</small>
  }
}
