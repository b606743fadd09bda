import { types } from 'node:util'
import type { DeleteOptions, ListOptions, WriteMode, WriteOptions } from './contract'
import { quoteKey, StorageInputError } from './errors'
import { valueText } from './value-text'

export const MAX_KEY_LENGTH = 4096
export const MAX_TTL_SECONDS = 2 ** 31 - 1
export const MAX_PAGE_SIZE = 1000
export const WRITE_MODES = ['upsert', 'createOnly', 'replace'] as const

export interface KeyDelete {
  key: string
  expectedVersion?: string
}

export interface KeyWrite extends KeyDelete {
  /** The value as JSON, taken when the call was made. */
  text: string
  mode: WriteMode
  ttl?: number
}

/** The keys of a call, each once. */
export function checkKeys(keys: readonly string[]): string[] {
  if (!Array.isArray(keys)) throw new StorageInputError('invalid_key', 'Pass the keys as an array of strings.')
  for (const key of keys) {
    if (typeof key !== 'string' || key.trim() === '') {
      throw new StorageInputError('invalid_key', 'A key must be a string that is not blank.')
    }
    checkLength(key)
  }
  return [...new Set<string>(keys)]
}

export function checkDelete(keys: readonly string[], options: DeleteOptions): KeyDelete[] {
  checkOptionNames(options, ['expectedVersion', 'expectedVersions', 'signal'])
  return withVersions(checkKeys(keys), options)
}

/**
 * A write option for a caller that only asks whether its `expectedVersion` held, which spares a service's provider the
 * request that explains a refusal. It is a symbol, so that every other store passes over it.
 */
export const UNEXPLAINED = Symbol('unexplained')

export function checkWrite(changes: Record<string, object>, options: WriteOptions): KeyWrite[] {
  if (!isRecord(changes)) {
    throw new StorageInputError('invalid_value', 'Pass the changes as an object that maps each key to its value.')
  }
  checkOptionNames(options, ['mode', 'ttl', 'expectedVersion', 'expectedVersions', 'signal'])
  const { mode = 'upsert', ttl } = options
  if (!WRITE_MODES.includes(mode)) throw badOption(`"mode" must be one of ${WRITE_MODES.join(', ')}.`)
  if (ttl !== undefined && !(typeof ttl === 'number' && ttl > 0 && ttl <= MAX_TTL_SECONDS)) {
    throw badOption(`"ttl" must be a number of seconds above 0 and at most ${MAX_TTL_SECONDS}.`)
  }
  return withVersions(checkKeys(Object.keys(changes)), options).map(({ key, expectedVersion }) => ({
    key,
    expectedVersion,
    text: valueText(key, changes[key]),
    mode,
    ttl,
  }))
}

/** Returns the size of the page. */
export function checkList(prefix: string, { limit = MAX_PAGE_SIZE }: ListOptions): number {
  if (typeof prefix !== 'string') {
    throw new StorageInputError('invalid_key', 'The prefix must be a string. An empty one lists every key.')
  }
  checkLength(prefix)
  if (!Number.isInteger(limit) || limit < 1) throw badOption('"limit" must be a whole number, 1 or more.')
  return Math.min(limit, MAX_PAGE_SIZE)
}

function checkLength(key: string): void {
  // `length` counts a character outside the basic plane twice.
  if (key.length <= MAX_KEY_LENGTH || (key.length <= 2 * MAX_KEY_LENGTH && [...key].length <= MAX_KEY_LENGTH)) return
  throw new StorageInputError('key_too_long', `The key ${quoteKey(key)} is over the limit of 4,096 characters.`)
}

// A misspelt condition must not turn into an unconditional write.
function checkOptionNames(options: object, known: string[]): void {
  if (!isRecord(options)) throw badOption('Pass the options as an object.')
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(name)) {
      throw badOption(`This call has no option ${quoteKey(name)}. It takes ${known.join(', ')}.`)
    }
  }
}

function withVersions(keys: string[], { expectedVersion, expectedVersions }: DeleteOptions): KeyDelete[] {
  checkVersion(expectedVersion)
  if (expectedVersions === undefined) return keys.map((key) => ({ key, expectedVersion }))
  if (!isRecord(expectedVersions)) throw badOption('"expectedVersions" must be an object that maps keys to versions.')
  const versions = new Map(Object.entries(expectedVersions))
  const inCall = new Set(keys)
  for (const [key, version] of versions) {
    if (!inCall.has(key)) throw badOption(`"expectedVersions" names ${quoteKey(key)}, which is not a key of this call.`)
    checkVersion(version)
  }
  return keys.map((key) => ({ key, expectedVersion: versions.get(key) ?? expectedVersion }))
}

function checkVersion(version: unknown): void {
  if (version !== undefined && (typeof version !== 'string' || version.trim() === '')) {
    throw badOption('An expected version must be a string that is not empty. Leave it out to set no condition.')
  }
}

export function isRecord(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !types.isMap(value)
}

function badOption(message: string): StorageInputError {
  return new StorageInputError('invalid_option', message)
}
