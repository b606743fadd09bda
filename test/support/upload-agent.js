module.exports = { instructions: 'You read files.', attachments: true }
