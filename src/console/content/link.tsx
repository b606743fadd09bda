import type { ComponentChildren, VNode } from 'preact'

/** A link that a model or a tool chose. Any but a web page's or a mailbox's is only text. */
export function OutsideLink({ href, children }: { href: unknown; children: ComponentChildren }): VNode {
  if (typeof href !== 'string' || !/^(https?:\/\/|mailto:)/i.test(href)) return <>{children}</>
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  )
}
