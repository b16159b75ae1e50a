"""Wire formats. Each is a module, listed in `codec.READERS`, with its `CONTENT_TYPES`,
`recognises(value)` for a value without one, and `decode(value)`, which raises `BadMessage`."""
