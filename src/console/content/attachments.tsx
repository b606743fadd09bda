import type { VNode } from 'preact'
import type { Attachment, Source } from '../api/shapes'
import { Icon } from '../parts/icon'
import { Card } from './card'
import { OutsideLink } from './link'

export function Attachments({ attachments = [] }: { attachments?: Attachment[] }): VNode {
  const draw = ({ contentType, name, url, card }: Attachment): VNode =>
    card ? (
      <Card card={card} />
    ) : (
      <p class="file">
        <Icon name="file" />
        <span>
          <OutsideLink href={url}>{name ?? 'Attachment'}</OutsideLink> <small class="quiet">{contentType}</small>
        </span>
      </p>
    )
  return <>{attachments.map(draw)}</>
}

export function Sources({ sources }: { sources: Source[] }): VNode {
  return (
    <ul class="sources" aria-label="Sources">
      {sources.map(({ number, title, url, text }) => (
        <li key={number}>
          [{number}] <OutsideLink href={url}>{title}</OutsideLink> {text && <span class="quiet">{text}</span>}
        </li>
      ))}
    </ul>
  )
}
