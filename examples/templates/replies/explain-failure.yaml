- calls:
    - {tool: read, args: {path: pages.py}}
- |
  {"summary": "page_count rounds down, so 11 items make one page and not two.",
   "category": "code",
   "evidence": ["AssertionError: 1 != 2", "pages.py:2"],
   "fix": "Return (items + size - 1) // size."}
