import type { Agent, Toolset } from '../../agent/agent'
import { catalogueOf } from '../../agent/tools/catalogue'
import { NeedsTurn, noTurn } from '../../agent/tools/no-turn'
import { errorCode } from '../../errors'
import { rootCause, type Finding } from './doctor-finding'

async function checkToolset(name: string, toolset: Toolset, subject: string): Promise<Finding[]> {
  const note = (detail: string, fix?: string): Finding => ({ status: 'note', subject, detail, fix })
  try {
    const list = await toolset.list(noTurn)
    const { tools, unlisted, leftOut, mended, unmatched } = catalogueOf(
      { toolsets: { [name]: toolset } },
      new Map([[name, list]]),
    )
    const count = tools.size - unlisted.size
    return [
      { status: 'ok', subject, detail: `offers ${count} ${count === 1 ? 'tool' : 'tools'}.` },
      ...leftOut.map(({ tool, why }) =>
        note(
          `${JSON.stringify(tool)} is left out. ${why}`,
          'Have it corrected on the server, or set it to false in "tools".',
        ),
      ),
      ...mended.map(({ tool }) => note(`the schema of ${JSON.stringify(tool)} is mended, so that models take it.`)),
      ...unmatched.map(({ tool }) => note(`"tools" names ${JSON.stringify(tool)}, which the server does not have.`)),
    ]
  } catch (error) {
    if (error instanceof NeedsTurn) {
      return [
        note('was not asked, because its headers depend on the turn.', 'Look for "toolset.toolLeftOut" in the log.'),
      ]
    }
    const { status, codes } = rootCause(error)
    const detail = `gave no list of tools (${status ?? codes.at(-1) ?? errorCode(error)}).`
    return [{ status: 'FAIL', subject, detail, fix: 'Check its "url" and "headers", and that its server runs.' }]
  }
}

/** Lists the tools of each MCP server as a turn would, those of sub-agents too. It calls none. */
export async function checkToolsets({ toolsets = {}, agents = {} }: Agent, of = ''): Promise<Finding[]> {
  const own = Object.entries(toolsets).map(([name, toolset]) => checkToolset(name, toolset, `Toolset "${name}"${of}`))
  const below = Object.entries(agents).map(([name, child]) => checkToolsets(child as Agent, ` of "${name}"${of}`))
  return (await Promise.all([...own, ...below])).flat()
}
