"""A model's files from Hugging Face. The network is used only for what is not on disk."""

from pathlib import Path

from attrlens.errors import AttrlensError

# Some mirrors have HF_HUB_ETAG_TIMEOUT set to years, and past 24 days the HTTP client overflows.
_LONGEST_WAIT = 24 * 3600


def hub_file(repository: str, *names: str) -> Path | None:
    """The first of these files that the repository has. None if it has none, or does not exist."""
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        for name in names:
            if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, name), str):
                return Path(cached)
        for name in names:
            try:
                return Path(huggingface_hub.hf_hub_download(repository, name))
            except Exception as error:
                if not {401, 404} & {_status(error), _status(error.__cause__)}:
                    raise
    except Exception as error:  # the HTTP client's errors share no other base
        raise download_error(repository, error) from None
    return None


def download_error(model: str, cause: object) -> AttrlensError:
    """What to say when a model's files cannot be had."""
    return AttrlensError(
        f"Could not download the weights of {model}. Connect to huggingface.co once, or set "
        f"HF_HOME to a folder that holds them. ({cause})"
    )


def _status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
