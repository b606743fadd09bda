import type { VNode } from 'preact'

const paths = {
  chat: 'M4 5h16v11H10l-4 4v-4H4z',
  threads: 'M4 6h16M4 12h16M4 18h10',
  attention: 'M12 4 2.5 20h19zM12 10v4M12 17v.1',
  check: 'm5 12.5 4.5 4.5L19 7.5',
  search: 'M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5 20 20',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4',
  task: 'M4 6h7M9 12h8M14 18h6',
  person: 'M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0zM4.5 20.5a7.5 6 0 0 1 15 0',
  chart: 'M5 20v-8M12 20V4M19 20v-11',
  keep: 'M5 20V4h3.5v3h1.75V4h3.5v3h1.75V4H19v16zM10 20v-4a2 2 0 0 1 4 0v4',
}

export type IconName = keyof typeof paths

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  )
}
