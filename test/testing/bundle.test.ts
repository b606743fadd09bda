import { readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { projectFolder, repository } from '../support/project-folder'

test('none of the kit is deployed, and an agent that imports it does not build', async () => {
  const project = projectFolder()
  symlinkSync(join(repository, 'node_modules'), join(project.path, 'node_modules'))
  await project.turnkeep(['init'])
  expect(await project.turnkeep(['build'])).toMatchObject({ status: 0 })
  const app = join(project.path, 'deploy/app')
  const code = readdirSync(app).map((file) => readFileSync(join(app, file), 'utf8'))
  // The bundle keeps the names of classes and functions.
  const names = ['MemoryStorage', 'TestApp', 'Timeline', 'VirtualQueue', 'Unreachable', 'checkCrashes', 'takeMistake']
  expect(names.filter((name) => code.some((text) => text.includes(`"${name}"`)))).toEqual(['MemoryStorage'])

  project.write(
    'src/agent.ts',
    `import { scriptedModel } from 'turnkeep/testing'; export default { model: scriptedModel([]) }`,
  )
  expect(await project.turnkeep(['build'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Only tests may import turnkeep/testing.'),
  })
})
