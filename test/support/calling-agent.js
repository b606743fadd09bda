// An agent that has served-agent.js as its toolset, set up as the manual advises.
const { mcp } = require('../../dist')

module.exports = {
  toolsets: { accounts: mcp({ url: process.env.ACCOUNTS_URL, trustHints: true, tools: { ask: { replay: 'safe' } } }) },
}
