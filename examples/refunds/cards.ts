// 13 to 19 digits as cards print them: in fours, or as 4-6-5. There is no checksum test, since a mistyped number is
// nearly as secret as the right one.
const CARD_NUMBER = /\d{4}([\s.\p{Pd}]*\d{4}){2}[\s.\p{Pd}]*\d{1,7}|\d{4}[\s.\p{Pd}]+\d{6}[\s.\p{Pd}]+\d{4,5}/gu

export const hideCards = (text: string): string => text.replace(CARD_NUMBER, '[card hidden]')
