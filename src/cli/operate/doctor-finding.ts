export type { Finding } from '../../frontends/admin/doctor/finding'

interface Cause {
  name?: string
  code?: unknown
  statusCode?: number
  cause?: unknown
}

/** What the SDK underneath said, however many errors have been wrapped around it. */
export function rootCause(error: unknown): { status?: number; codes: string[]; noToken: boolean } {
  const chain: Cause[] = []
  for (let link = error as Cause | undefined; link; link = link.cause as Cause | undefined) chain.push(link)
  return {
    status: chain.find(({ statusCode }) => statusCode)?.statusCode,
    codes: chain.map(({ code }) => code).filter((code) => typeof code === 'string'),
    noToken: chain.some(({ name = '' }) => /Credential|Authentication/.test(name)),
  }
}

export const signInFix = 'No token could be had. Run "az login" or "azd auth login".'

export const roleFix = (role: string): string =>
  `Give your account the role ${role}; "azd env set OPERATOR_PRINCIPAL_ID <your object id>" and "azd provision" do so. ` +
  'A new role can take 30 minutes to work.'
