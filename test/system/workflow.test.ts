import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { projectFolder, repository } from '../support/project-folder'

const tools = join(repository, '.cache/actionlint/bin')
const actionlint = process.env.ACTIONLINT || join(tools, 'actionlint')

test('the workflow that init writes passes actionlint, holds no secret, and reaches production through staging', async () => {
  if (!process.env.ACTIONLINT && !existsSync(actionlint)) {
    throw new Error(
      'actionlint is missing. Run scripts/install-actionlint.sh, or set ACTIONLINT to the path of the program.',
    )
  }
  const project = projectFolder({ 'lib/my bot.js': '' })
  await project.turnkeep(['init', 'lib/my bot.js'])
  const file = '.github/workflows/deploy.yml'
  // With shellcheck on the path, it checks the scripts too.
  const linted = await project.run(actionlint, [file], { PATH: tools + delimiter + process.env.PATH })
  expect(linted).toEqual({ status: 0, stdout: '', stderr: '' })

  const workflow = project.read(file)
  expect(workflow).not.toContain('secrets.')
  const deployment = ['turnkeep check "lib/my bot.js" --settings', 'azd up', 'turnkeep doctor --url']
  expect(workflow.match(/npm run test|needs: \w+|turnkeep check .* --settings|azd up|turnkeep doctor --url/g)).toEqual([
    ...['npm run test', 'needs: test', ...deployment, 'needs: staging', ...deployment],
  ])
  const scripts = Object.keys(JSON.parse(project.read('package.json')).scripts)
  expect(scripts).toEqual(expect.arrayContaining(project.read('azure.yaml').match(/(?<=npm run --silent )[\w-]+/g)))
})
