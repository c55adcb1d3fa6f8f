"""Pretrained files from the Hugging Face hub. A file that is already cached costs no network request."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from deixis.errors import ModelError


def cache_folder(*names: str) -> Path:
    """A place beside the hub's cache for what deixis works out and can work out again."""
    return Path(constants.HF_ASSETS_CACHE, "deixis", *names)


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str = "main"
    """A commit hash pins the files' content, which matters where our heads were trained on top of them."""
    files: tuple[str, ...] = ()
    """All that is used of it, where that is known beforehand."""

    def fetch_all(self) -> list[Path]:
        return [self.fetch(file) for file in self.files]

    def fetch(self, file: str) -> Path:
        """The file's place in the hub's cache, downloading it with a progress bar if it is not there."""
        try:
            cached = try_to_load_from_cache(self.name, file, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except (LocalEntryNotFoundError, HfHubHTTPError) as error:
            reason = "the hub cannot be reached. The first use needs a network; later ones do not"
            for reply in (error, error.__cause__):
                if isinstance(reply, HfHubHTTPError):
                    reason = f"the hub answered {reply.response.status_code}; check the name and your access"
        except Exception as error:  # the hub's HTTP client, whose errors vary by release, or the disk
            reason = " ".join(str(error).split())
        raise ModelError(f"cannot download {file} of {self.name}: {reason}")
