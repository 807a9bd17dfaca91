"""Reading a transcript as a person does: the audit log, its verification, and a page to look at.

chain, verify           the lines and their hash chain
follow, selection       which call and which agent a line belongs to, and filters on that
describe, arguments     a line in words, spelt as in wording
listing                 those words for a terminal
timeline, summary       the same, gathered for the page
charts, page            the page itself, from the files in assets/
"""
