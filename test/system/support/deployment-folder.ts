import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { projectFolder, repository } from '../../support/project-folder'

/** Builds an agent of this repository, and copies the result to a place with no node_modules above it. */
export async function deploymentFolder(agentModule: string) {
  const project = projectFolder({ 'local.settings.json': '{"Values": {"MODEL_API_KEY": "local-secret"}}' })
  expect(await project.turnkeep(['build', join(repository, agentModule)])).toMatchObject({ status: 0, stderr: '' })
  const copy = projectFolder()
  cpSync(join(project.path, 'deploy'), copy.path, { recursive: true })
  return { ...copy, main: join(copy.path, JSON.parse(copy.read('package.json')).main) }
}
