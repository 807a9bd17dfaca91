- calls:
    - {tool: bash, args: {command: git log -p "$(git describe --tags --abbrev=0 HEAD^)..HEAD"}}
- |
  {"notes": "### Breaking\n\n- `page_count` no longer counts a part page. Round up yourself if you need it.\n\n### New\n\n- `page_count` takes a page `size`.",
   "bump": "major"}
