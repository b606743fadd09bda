/** JSON that someone has typed goes into a body as it stands, since parsing it here would round a long number. */
export function withTypedJson(fields: object, name: string, json: string): string {
  try {
    JSON.parse(json)
  } catch (cause) {
    throw new Error(`The ${name} is not valid JSON: ${(cause as Error).message}`, { cause })
  }
  const others = JSON.stringify(fields).slice(1, -1)
  return `{${others}${others && ','}${JSON.stringify(name)}:${json}}`
}

/** Where either a text or JSON may be typed. */
export const beginsLikeJson = (text: string): boolean => /^[{[]/.test(text)
