// Tests that need only Node, but take too long to run after every change.
module.exports = {
  ...require('./jest.config'),
  testMatch: undefined,
  testRegex: require('./test/long').map((start) => `/test/${start}.*\\.test\\.ts$`),
  testPathIgnorePatterns: [],
}
