"""A dataset repository on the Hub: reading it at one commit, and changing it in one commit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    constants,
    errors,
    get_token,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from belcb.base.errors import UserError
from belcb.base.paths import HUB_REPO

_TOKEN = "Set HF_TOKEN to a token that may write there, or run `hf auth login`."


@dataclass(frozen=True)
class Remote:
    """A repository as it stood at `commit`. A new repository has no commit."""

    repo: str
    commit: str | None = None
    private: bool = False
    files: Sequence[str] = ()

    def send(
        self,
        message: str,
        files: Mapping[str, bytes],
        removed: Iterable[str] = (),
        *,
        pull_request: bool,
    ) -> tuple[str, str]:
        """Commit the changes, and return the commit's id and the URL that shows it.

        The id is the old one if nothing changes. If the repository has moved on since `commit`,
        this fails and changes nothing.
        """
        added = [CommitOperationAdd(path, content) for path, content in files.items()]
        with explained(self.repo), disable_progress_bars():
            commit = HfApi().create_commit(
                self.repo,
                [*added, *map(CommitOperationDelete, removed)],
                commit_message=message,
                repo_type="dataset",
                parent_commit=self.commit,
                create_pr=pull_request,
            )
        return commit.oid, commit.pr_url or dataset_url(self.repo)


def check_access(repo: str, *, writes: bool) -> None:
    if not HUB_REPO.fullmatch(repo):
        raise UserError(f"'{repo}' is not a Hub repository. Write it as org/name.")
    if writes and not get_token():
        raise UserError(f"There is no Hub token. {_TOKEN} --dry-run needs none.")


def dataset_url(repo: str) -> str:
    return f"{constants.ENDPOINT}/datasets/{repo}"


def look_up(repo: str, revision: str | None = None) -> Remote | None:
    """The repository's state, or None if it does not exist or the token may not see it."""
    with explained(repo):
        try:
            info = HfApi().dataset_info(repo, revision=revision)
        except errors.GatedRepoError:
            raise
        except errors.RepositoryNotFoundError:
            return None
    files = [sibling.rfilename for sibling in info.siblings or ()]
    return Remote(repo, str(info.sha), bool(info.private), files)


def download(repo: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Download to a folder named after the commit. It is in the Hub's cache: never write to it."""
    with explained(repo), disable_progress_bars():
        return Path(
            HfApi().snapshot_download(
                repo, repo_type="dataset", revision=revision, allow_patterns=list(patterns)
            )
        )


@contextmanager
def explained(repo: str) -> Iterator[None]:
    """Turn the Hub client's errors into a `UserError` with a remedy."""
    try:
        yield
    except errors.HfHubHTTPError as error:
        raise UserError(_refusal(error, repo)) from error
    except (httpx2.HTTPError, ConnectionError, FileNotFoundError, RuntimeError) as error:
        raise UserError(
            f"The Hub at {constants.ENDPOINT} gave no usable answer on {repo} ({_line(error)}). "
            "Check the connection and HF_HUB_OFFLINE, and run the command again."
        ) from error
    except ValueError as error:
        raise UserError(f"The Hub does not accept this for {repo}: {_line(error)}.") from error


def not_found(repo: str) -> str:
    return f"The Hub has no dataset {repo}. Check the name, and set HF_TOKEN if it is private."


def _refusal(error: errors.HfHubHTTPError, repo: str) -> str:
    status = error.response.status_code
    detail = f"{status}: {_line(error.server_message)}" if error.server_message else str(status)
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. Accept its terms on the Hub, then set HF_TOKEN."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no such branch, tag or commit. Check what follows the @."
    if isinstance(error, errors.RepositoryNotFoundError):
        return not_found(repo)
    if status in (401, 403):
        return f"The Hub refused access to {repo} ({detail}). {_TOKEN}"
    if status == 412:
        return f"{repo} changed in the meantime, so nothing was committed. Run the command again."
    remedy = "Run the command again later." if status == 429 or status >= 500 else "Fix that."
    return f"The Hub refused a request on {repo} ({detail}). {remedy}"


def _line(cause: object) -> str:
    return " ".join(str(cause).split())[:200].rstrip(".")
