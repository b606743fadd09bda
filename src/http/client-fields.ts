// The fields of a request in which a web client names the person's time zone and language.
import { z } from 'zod'
import { localeNamed, timeZoneNamed } from '../agent/time-zone'

const named = (find: (given: string) => string | undefined, problem: string): z.ZodType<string | null | undefined> =>
  z
    .string()
    .refine((given) => given.trim() === '' || find(given) !== undefined, problem)
    .nullish()

export const clientFields = {
  timeZone: named(timeZoneNamed, 'must be an IANA name, such as "Europe/Oslo".').describe("The person's time zone."),
  locale: named(localeNamed, 'must be a language tag, such as "nb-NO".').describe("The person's language."),
}
