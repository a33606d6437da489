"""What a user may have meant by the name of no mechanism or architecture."""

from collections.abc import Collection

from regard.errors import RegardError, unknown

# Names in common use that are spelt like nothing of ours.
_ALSO_CALLED = {
    "additive": "bahdanau",
    "flash-attention": "flash",
    "favor": "performer",
    "gdn": "gated-deltanet",
    "gpt2": "gpt(preset=gpt2)",
    "gpt3": "gpt(preset=gpt3)",
    "gqa": "grouped-query",
    "kda": "kimi-delta",
    "kimi-linear": "hybrid",
    "mha": "multi-head",
    "mla": "latent",
    "mqa": "multi-query",
    "nope": "none",
    "nsa": "native-sparse",
    "reformer": "lsh",
    "retnet": "retention",
    "rotary": "rope",
    "ssd": "mamba2",
    "swa": "sliding-window",
    "yarn": "rope-scaling(yarn)",
}
_OWNED = "A published model is named with its owner, as in distilbert/distilgpt2."


def misnamed(kind: str, name: str, known: Collection[str]) -> RegardError:
    """As `unknown`, with the names that others use."""
    if (proper := _ALSO_CALLED.get(name.lower(), "")).partition("(")[0] in known:
        return RegardError(f"Unknown {kind} {name!r}. Did you mean {proper}?")
    return unknown(kind, name, known, _OWNED if "architecture" in kind else "")
