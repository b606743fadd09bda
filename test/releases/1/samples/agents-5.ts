import { defineAgent, registerFunctions } from 'turnkeep'

registerFunctions(defineAgent({ instructions: 'Be brief.' }), { omit: ['storageGateway'] })
