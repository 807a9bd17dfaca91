# shellcheck shell=bash
# Sourced by each example. Enters a scratch repository whose last commit breaks a test.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# With no model named, none is called: the replies are scripted, and the tools and the sandbox are real.
export AGENT_MODEL=${AGENT_MODEL:-script:$here/replies/$(basename "$0" .sh).yaml}

commit() {
  git add .
  git -c user.name=example -c user.email=example@example.org -c commit.gpgsign=false commit -qm "$1"
}

git init -q -b main
cat >pages.py <<'PYTHON'
def page_count(items):
    return (items + 9) // 10
PYTHON
cat >test_pages.py <<'PYTHON'
import unittest

from pages import page_count


class PageCount(unittest.TestCase):
    def test_a_part_page_counts(self):
        self.assertEqual(page_count(11), 2)
PYTHON
commit "Count pages"
git -c tag.gpgsign=false tag v1.0.0

git switch -qc page-size
cat >pages.py <<'PYTHON'
def page_count(items, size=10):
    return items // size
PYTHON
commit "Let callers choose the page size"
