import { z } from 'zod'

/** Why a JSON Schema refuses the value. One that zod cannot read is left to the tool's own server. */
export function misfitByJsonSchema(value: unknown, jsonSchema: object): string | undefined {
  try {
    const { error } = z.fromJSONSchema(jsonSchema as Parameters<typeof z.fromJSONSchema>[0]).safeParse(value)
    return error?.issues.map(({ path, message }) => `"${path.join('.')}": ${message}`).join('; ')
  } catch {
    return undefined
  }
}
