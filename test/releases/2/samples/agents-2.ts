import { defineAgent, mcp } from 'turnkeep'

const crm = mcp({
  url: 'https://crm.example.com/mcp',
  headers: async ({ getToken }) => ({ authorization: `Bearer ${await getToken('crm')}` }),
  tools: { search: { replay: 'safe' }, delete_contact: { needsApproval: true }, export_all: false },
})
export default defineAgent({ toolsets: { crm } })
