"""Gemini's demand for a thought signature on the first call of each step."""

import base64

from adapters.models.efforts import generation

# Google's documented stand-in, for a call that the model did not make or whose signature is void.
PLACEHOLDER_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()


def demands_signatures(model: str) -> bool:
    """True from Gemini 3 on. A name without a version is taken for a recent model."""
    return (generation("gemini", model) or (3, 0)) >= (3, 0)
