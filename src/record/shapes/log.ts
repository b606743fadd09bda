// How content of any size is kept: in place while it is small, and otherwise in items that are linked.

/** A JSON value kept in place as text or, if large, in an item of its own. See `Items.keepBriefly` for `brief`. */
export type Payload<T = unknown> = ({ json: string } | { item: string; brief?: true }) & { readonly holds?: T }

/** `position` never falls along a log. */
export interface Entry<T> {
  position: number
  at: number
  turn?: number
  data: T
}

/** A segment holds entries at level 0, and links to segments above that. A tuple, as every head carries dozens. */
export type Link = [
  item: string,
  level: number,
  count: number,
  lastPosition: number,
  oldestAt: number,
  minTurn?: number,
  maxTurn?: number,
]

/** A list that grows without its holder growing: sealed segments, then the newest entries in place. */
export interface SegmentLog<T> {
  links: Link[]
  tail: Entry<T>[]
}

export function emptyLog<T>(): SegmentLog<T> {
  return { links: [], tail: [] }
}
