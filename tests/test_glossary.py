"""The links that a chapter's page gets to the glossary."""

from attrlens.site.glossary import linked


def test_only_the_first_use_in_prose_is_linked():
    kept = '# A pool\n`pool` $pool$ [a pool](pool.md) **a pool** "pool" whirlpool. We draw it.'
    assert linked([kept, "Pools, and a near-name.", "The pool."]) == [
        kept,
        "{term}`Pools <pool>`, and a {term}`near-name <near-name>`.",
        "The pool.",
    ]
