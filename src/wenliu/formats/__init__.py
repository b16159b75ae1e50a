"""Wire formats. Each is a module, listed in `codec.READERS`, with its `CONTENT_TYPES`,
`recognises(value)` for a value without one, and `decode(value)`, which raises `BadMessage`.

Those that need a schema are chosen by `kafka.registry`, and have `parse` and `decode` instead.
"""
