const { z } = require('zod')

const rows = (count, turn) => Array.from({ length: count }, (_, n) => `${turn} ${n} `.padEnd(1000, 'x'))

module.exports = {
  tools: {
    look: {
      inputSchema: z.object({ n: z.number() }),
      execute: ({ n }, { state, setState }) => (setState({ [`seen${n}`]: true }), state.rows.length),
    },
  },
  commands: {
    '/4mb': ({ state }) => void (state.rows = rows(4000, (state.turn = (state.turn ?? 0) + 1))),
    '/5mb': ({ state }) => void (state.rows = rows(5000, 0)),
  },
}
