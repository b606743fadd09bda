// A Word document as plain HTML, which keeps its headings, lists, tables, links and footnotes.
import mammoth from 'mammoth'

export async function documentText(buffer: Buffer): Promise<string> {
  const convertImage = mammoth.images.imgElement(() => Promise.resolve({ src: '' }))
  return (await mammoth.convertToHtml({ buffer }, { convertImage, externalFileAccess: false })).value
}
