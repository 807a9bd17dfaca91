# What a model might say to each of the examples.
conversations:
  - when: ticket
    replies:
      - calls: [{tool: ticket, args: {number: 7}}]
      - Ticket 7 says that login fails on Sundays.
  - when: README
    replies:
      - calls:
          - {tool: write, args: {path: README.md, content: "# Hello\n"}}
          - {tool: write, args: {path: LICENSE, content: "Do as you like.\n"}}
      - I wrote the README. The policy does not allow the LICENSE.
  - when: monad
    replies:
      - A monad is a type with a way to wrap a value and a way to chain functions that give such wrapped values.
      - It is a way to chain wrapped values.
