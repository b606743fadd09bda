// The process of one test file. Loading the file starts `node:test`, which sets the exit code.
import { loadModule } from '../project/agent-module'

loadModule(process.argv[2] ?? '').catch((error: Error) => {
  console.error(error.message)
  process.exit(1)
})
