// Usage: npx jiti test/release-1/recorder/report-api.ts <checkout of the release, installed and compiled>
import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor'
import { functionsOf, operationsOf, reportName, valuesOf } from '../surface'

const release = resolve(process.argv[2])
const reports = join(__dirname, '..', 'api')
const manifest = JSON.parse(readFileSync(join(release, 'package.json'), 'utf8'))
const entries = Object.keys(manifest.exports).filter((entry) => manifest.exports[entry].types)

function reportTypes(folder: string) {
  symlinkSync(join(release, 'node_modules'), join(folder, 'node_modules'))
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest))
  const tsc = join(release, 'node_modules', 'typescript', 'bin', 'tsc')
  execFileSync(process.execPath, [tsc, '-p', release, '--emitDeclarationOnly', '--outDir', join(folder, 'dist')])
  const compilerOptions = { target: 'es2023', module: 'preserve', types: ['node'], strict: true, skipLibCheck: true }
  for (const entry of entries) {
    const name = reportName(entry)
    const types = join(folder, manifest.exports[entry].types)
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: join(folder, 'package.json'),
      configObject: {
        projectFolder: folder,
        mainEntryPointFilePath: types,
        newlineKind: 'lf',
        compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
        apiReport: {
          ...{ enabled: true, reportFileName: name, reportFolder: reports, reportTempFolder: folder },
          includeForgottenExports: true,
        },
      },
    })
    if (!Extractor.invoke(config, { localBuild: true }).succeeded) throw new Error(`No report for ${entry}.`)
  }
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-api-'))
  const host = await (await import(join(release, 'test', 'support', 'host.ts'))).startHost()
  try {
    const operations = operationsOf(await (await host.get('/api/openapi.json')).json())
    const routes = { functions: functionsOf(release), operations }
    writeFileSync(join(reports, 'routes.json'), JSON.stringify(routes))
    const values = Object.fromEntries(entries.map((entry) => [entry, valuesOf(release, entry)]))
    writeFileSync(join(reports, 'values.json'), JSON.stringify(values))
    reportTypes(folder)
  } finally {
    await host.kill()
    rmSync(folder, { recursive: true })
  }
}

void main()
