import type { ToolsetContext } from '../agent'

export class NeedsTurn extends Error {}

/** For listing a toolset outside a turn. A `headers` function that asks for its user, state or token gets no further. */
export const noTurn = new Proxy({} as ToolsetContext, {
  get() {
    throw new NeedsTurn()
  },
})
