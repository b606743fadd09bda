// `npm run bench`: compiles the product, then runs the benchmark's TypeScript. A process that it forks runs one job.
import { createJiti } from 'jiti'

if (!process.send) await import('../scripts/compile.mjs')
await createJiti(import.meta.url).import(process.send ? './job.ts' : './main.ts')
