// A story is an agent (`world.cast`), the `People` around it, and their `acts`: `async (people, options) => {}`.
// An act gets a tour of its own and joins the story's mixes. One of the `soloActs` is too long, or too sweeping, to mix.
exports.stories = {
  chat: require('./chat/story'),
  crowd: require('./crowd/story'),
  erasure: require('./erasure'),
  upgrade: require('./upgrade'),
  delegation: require('./delegation'),
  teams: require('./teams'),
  stops: require('./stops'),
  outages: require('./outages'),
  keeping: require('./keeping'),
  stubborn: require('./stubborn/story'),
  callers: require('./callers'),
  groups: require('./groups'),
  origins: require('./origins'),
  requests: require('./requests'),
  tasks: require('./tasks'),
  served: require('./served'),
  ahead: require('./ahead'),
}
