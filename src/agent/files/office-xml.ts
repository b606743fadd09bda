// The parsers drop or misread a few things that Office writes, and have no hook for them. Each is rewritten to a form
// that says the same, and that its parser knows.

function renamed(xml: string, names: Record<string, string>): string {
  const tag = new RegExp(`(?<=</?)(?:${Object.keys(names).join('|')})(?=[\\s/>])`, 'g')
  return xml.replace(tag, (name) => names[name] ?? name)
}

/** The parser drops these with their text, such as a caption's number or a merged field. It reads a smart tag's. */
const WRAPPERS = ['w:fldSimple', 'w:dir', 'w:bdo', 'w:ruby', 'w:rubyBase']

function documentPart(xml: string): string {
  const wrappers = Object.fromEntries(WRAPPERS.map((name) => [name, 'w:smartTag']))
  const marked = xml.replace(/<m:oMath(?:Para)?[\s>]/g, '<w:r><w:t>[equation]</w:t></w:r>$&')
  return renamed(marked, { ...wrappers, 'w:cr': 'w:br', 'w:ptab': 'w:tab' })
}

/** The parser would move a field, such as a date, to the end of its paragraph. */
const slide = (xml: string): string => renamed(xml, { 'a:fld': 'a:r' })

/** Some programs write a chart's categories as a list of levels, even if there is only one. */
function chart(xml: string): string {
  const levels = xml.replace(/<\/?c:multiLvlStrCache>/g, '')
  return renamed(levels, { 'c:multiLvlStrRef': 'c:strRef', 'c:lvl': 'c:strCache' })
}

/** East Asian and Thai Excel name their dates and times only by number. The parser knows the three that stand in. */
const LOCAL_FORMATS = [
  { standIn: 14, ids: [27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58, 71, 72, 73, 74, 81] },
  { standIn: 21, ids: [32, 33, 75, 76] },
  // Some of these are a date in Japan and a time in China, so both are shown.
  { standIn: 22, ids: [34, 35, 55, 56, 77] },
]

function styles(xml: string): string {
  const spelledOut = new Set(Array.from(xml.matchAll(/<numFmt\s[^<>]*?numFmtId="(\d+)"/g), ([, id]) => id))
  return xml.replace(/(?<=numFmtId=")\d+/g, (id) => {
    const local = spelledOut.has(id) ? undefined : LOCAL_FORMATS.find(({ ids }) => ids.includes(Number(id)))
    return String(local?.standIn ?? id)
  })
}

const REWRITES = [
  { path: /^word\/(document\d*|footnotes|endnotes)\.xml$/, rewrite: documentPart },
  { path: /^ppt\/slides\/[^/]+$/, rewrite: slide },
  { path: /^ppt\/charts\/[^/]+$/, rewrite: chart },
  { path: /^xl\/styles\.xml$/, rewrite: styles },
]

/** `name` is the part's path in the archive. Latin-1 leaves every other byte as it is. */
export function forParser(name: string, xml: Buffer): Buffer {
  const found = REWRITES.find(({ path }) => path.test(name))
  return found ? Buffer.from(found.rewrite(xml.toString('latin1')), 'latin1') : xml
}
