import Module from 'node:module'

/** The fields of a trigger binding that the local host acts on. */
interface Trigger {
  type: string
  route?: string
  methods?: string[]
  queueName?: string
  schedule?: string
}

export interface RegisteredFunction {
  name: string
  trigger: Trigger
  handler(input: unknown, context: unknown): unknown
}

export interface Registry {
  functions: RegisteredFunction[]
  runHooks(name: 'appStart' | 'appTerminate'): Promise<void>
}

interface Metadata {
  name: string
  bindings: Record<string, Trigger>
}

interface Registrations {
  functions: RegisteredFunction[]
  hooks: { name: string; callback(context: object): unknown }[]
}

let open: Registrations | undefined

/**
 * Supplies `@azure/functions-core`, as the platform's Node worker does. `@azure/functions` hands it every
 * registration, so the local host serves the very handlers that Azure would. Each call starts an empty registry.
 */
export function openRegistry(): Registry {
  if (!open) supplyCore()
  const { functions, hooks } = (open = { functions: [], hooks: [] } as Registrations)
  const hookData = {}
  return {
    functions,
    async runHooks(name) {
      for (const hook of hooks) if (hook.name === name) await hook.callback({ hookData, appHookData: hookData })
    },
  }
}

function supplyCore(): void {
  const registration = { dispose() {} }
  const core = {
    setProgrammingModel() {},
    log() {},
    registerFunction({ name, bindings }: Metadata, handler: RegisteredFunction['handler']) {
      const trigger = Object.values(bindings).find(({ type }) => type.endsWith('Trigger'))!
      open?.functions.push({ name, trigger, handler })
      return registration
    },
    registerHook(name: string, callback: (context: object) => unknown) {
      open?.hooks.push({ name, callback })
      return registration
    },
  }
  Module.prototype.require = new Proxy(Module.prototype.require, {
    apply: (require, self, args) => (args[0] === '@azure/functions-core' ? core : Reflect.apply(require, self, args)),
  })
}
