// How a thread is found by the start of any word of its name.
import { LRUCache } from 'lru-cache'
import type { Conversation } from '../head'
import { digest } from '../names'

const MAX_WORDS = 32
const INDEXED_LETTERS = 12
/** A longer key would not fit a service's name, and listing it would take a read. */
const JOINED_LENGTH = 300

/** Letters that Unicode does not take apart into a plain one and an accent. */
const PLAIN: Record<string, string> = { ø: 'o', ł: 'l', đ: 'd', ð: 'd', ħ: 'h', æ: 'ae', œ: 'oe', þ: 'th', ς: 'σ' }

/** Gives the words of a text, in lower case and without accents. */
export function wordsIn(text: string): string[] {
  // The way through capitals also brings "ß" to "ss" and "ı" to "i".
  const plain = text.normalize('NFKD').toUpperCase().toLowerCase().replace(/\p{M}/gu, '')
  return plain.replace(/./gu, (letter) => PLAIN[letter] ?? letter).match(/[\p{L}\p{N}]+|\p{So}/gu) ?? []
}

export function nameOf(conversation: Conversation | undefined): string {
  return `${conversation?.title ?? ''} ${conversation?.user?.name ?? ''}`
}

/** "O'Brien" is found by "brien", and also by "obrien". */
export function wordsOfName(name: string): string[] {
  const joined = name.split(/\s+/).map((part) => wordsIn(part).join(''))
  return [...new Set([...wordsIn(name), ...joined])].filter((word) => word !== '').slice(0, MAX_WORDS)
}

/** Of the scripts that put no space between words, or between the parts of a name. */
const UNSPACED = `[${['Hani', 'Hira', 'Kana', 'Hang', 'Thai', 'Laoo', 'Khmr', 'Mymr'].map((script) => `\\p{scx=${script}}`).join('')}]`
const NEEDLESS_SPACE = new RegExp(`(?<=${UNSPACED})\\s+(?=${UNSPACED})`, 'gu')
const MAY_START_WORD = new RegExp(`(?=[\\p{L}\\p{N}])((?=${UNSPACED})|(?<=${UNSPACED})|(?<=\\p{Ll})(?=\\p{Lu}))`, 'gu')

/** Words that no space marks: "田中太郎" is found from any of its characters on, and "AnnLee" by "lee". */
export function innerWordsOf(name: string): string[] {
  const text = name.normalize('NFKC').replace(NEEDLESS_SPACE, '')
  const starts = [...text.matchAll(MAY_START_WORD)].slice(0, 2 * MAX_WORDS)
  return starts.flatMap(({ index }) => wordsIn(text.slice(index))[0] ?? [])
}

/** Keeps names out of keys. It is a hash for each letter, so the code of a word's start is the start of its code. */
export function wordCode(word: string): string {
  const letters = [...word].slice(0, INDEXED_LETTERS)
  return letters.map((_, at) => digest(letters.slice(0, at + 1), 3)).join('')
}

// Every read and commit of a head asks for its name's codes.
const codes = new LRUCache<string, [words: string[], innerWords: string[]]>({
  max: 1000,
  memoMethod(name) {
    const words = new Set(wordsOfName(name).map(wordCode))
    return [[...words], [...new Set(innerWordsOf(name).map(wordCode))].filter((code) => !words.has(code))]
  },
})

/** Gives a name's codes as one part of a key. Those of a name with very many words are cut short. */
export const joinCodes = (all: string[]): string =>
  all.map((code) => `x${code.slice(0, JOINED_LENGTH / all.length)}`).join('')

/** Whether a word with that code may start a word of the name whose joined codes these are. */
export function mayStartWord(wanted: string, joined: string): boolean {
  const all = joined.split('x').slice(1)
  return all.some((code) => code.startsWith(wanted.slice(0, JOINED_LENGTH / all.length)))
}

export const codesOfName = (name: string): [words: string[], innerWords: string[]] => codes.memo(name)
