// Loads an app's entry point as the platform's worker does, and prints the triggers that it registers.
const { pathToFileURL } = require('node:url')
const { triggers } = require('../../support/functions-core')

import(pathToFileURL(process.argv[2])).then(() => console.log(JSON.stringify(triggers)))
