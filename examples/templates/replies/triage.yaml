- calls:
    - {tool: grep, args: {pattern: def page_count}}
    - {tool: read, args: {path: pages.py}}
- |
  {"summary": "The last items are on no page. The code bears it out: page_count rounds down.",
   "labels": ["bug"], "priority": "high", "files": ["pages.py"], "questions": []}
