// Writes the console's types from the OpenAPI document of today's routes. The file is not committed, so it is never stale.
import { renameSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import openApiTypes, { astToString } from 'openapi-typescript'
import './compile.mjs'

const require = createRequire(import.meta.url)
const { httpFunctions, routesOf } = require('../dist/functions/http-functions.js')
const { openApiDocument } = require('../dist/http/openapi.js')

const document = openApiDocument(await Promise.all(httpFunctions.map(routesOf)), false)
const path = resolve(import.meta.dirname, '../src/console/api/openapi.d.ts')
// The linter and the type check may run side by side, and neither may read half a file.
writeFileSync(`${path}.${process.pid}`, astToString(await openApiTypes(document)))
renameSync(`${path}.${process.pid}`, path)
