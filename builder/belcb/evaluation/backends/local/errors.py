"""Turning errors from a model's files or code into one line with a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huggingface_hub.errors import GatedRepoError

from belcb.base.errors import UserError, causes

OWN_CODE_REMEDY = "Read it, then pass --trust-remote-code."


def loading(model: str) -> Any:
    remedy = (
        "Give a model folder, a Hub id that you can reach, or an API model such as openai:NAME."
    )
    return explained(f"Cannot load the model {model}", remedy)


@contextmanager
def explained(failure: str, remedy: str) -> Iterator[None]:
    """Turn an error in a model's files or code, which may be of any kind, into one line."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        text = str(error).strip() or type(error).__name__
        cause = text.splitlines()[0][:300].rstrip(". :")
        if is_gated(error):
            cause = "it is gated"
            remedy = "Accept its licence on the Hub, then set HF_TOKEN."
        elif "trust_remote_code" in text:
            cause = "it runs code of its own"
            remedy = OWN_CODE_REMEDY
        elif is_out_of_memory(error):
            cause = "it ran out of memory"
            remedy = "Free some, or change its --dtype, --device-map or --load-in-4bit."
        raise UserError(f"{failure}: {cause}. {remedy}") from error


def is_gated(error: BaseException) -> bool:
    return any(isinstance(cause, GatedRepoError) for cause in causes(error))


def is_out_of_memory(error: BaseException) -> bool:
    """Tell by the message, since only CUDA has an error class for running out of memory."""
    text = str(error)
    return isinstance(error, MemoryError) or "out of memory" in text or "t allocate" in text
