"""A loopback Hugging Face Hub, for the real `huggingface_hub` and `datasets` clients.

    with Hub() as hub:
        hub.use(monkeypatch, tmp_path)    # or pass hub.env(home) to a subprocess

The routes are those that huggingface_hub 2.8 calls. Parquet files go through LFS, as on the Hub.
"""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

from support.serving import Served

OWNER, VISITOR = "hf_owner0123456789", "hf_visitor0123456789"
# Part of the Hub's closed list.
LICENCES = {"apache-2.0", "mit", "cc0-1.0", "cc-by-sa-3.0", "cc-by-sa-4.0", "other", "unknown"}
LICENCES |= {f"cc-by-{version}" for version in ("2.0", "2.5", "3.0", "4.0")}

_NAME = r"([^/]+/[^/]+)"
_API = f"/api/datasets/{_NAME}"
_ROUTES = {
    "POST /api/repos/create": "_create",
    "POST /api/validate-yaml": "_validate",
    f"GET {_API}(?:/revision/([^/]+))?": "_info",
    f"GET {_API}/refs": "_refs",
    f"GET {_API}/tree/([^/]+)(?:/(.+))?": "_tree",
    f"POST {_API}/paths-info/([^/]+)": "_paths_info",
    f"POST {_API}/preupload/([^/]+)": "_preupload",
    f"POST {_API}/commit/([^/]+)": "_commit",
    f"PUT {_API}/settings": "_settings",
    f"POST {_API}/tag/([^/]+)": "_tag",
    rf"POST /datasets/{_NAME}\.git/info/lfs/objects/batch": "_lfs_batch",
    r"PUT /lfs/(\w+)": "_lfs_put",
    f"(?:GET|HEAD) /datasets/{_NAME}/resolve/([^/]+)/(.+)": "_resolve",
    f"GET /api/models/{_NAME}(?:/revision/([^/]+))?": "_info",
    f"GET /api/models/{_NAME}/tree/([^/]+)(?:/(.+))?": "_tree",
    f"(?:GET|HEAD) /{_NAME}/resolve/([^/]+)/(.+)": "_resolve",
}


class Refusal(Exception):  # noqa: N818 - an HTTP reply
    def __init__(self, status, message="", code="", body=None, **headers):
        headers |= {"X-Error-Code": code, "X-Error-Message": message}
        self.reply = status, {k: v for k, v in headers.items() if v}, body or {"error": message}


@dataclass
class Request:
    token: str
    query: dict
    content: bytes

    def json(self):
        return json.loads(self.content)


@dataclass
class Repo:
    """`commits` maps a hash to its files, and `log` lists the messages on the main branch."""

    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    log: list = field(default_factory=list)

    def resolve(self, revision):
        found = (self.refs | self.tags).get(revision or "main", revision)
        if found not in self.commits:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return found

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]

    def commit(self, files, message, ref="main"):
        sha = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[sha], self.refs[ref] = files, sha
        self.log += [message] if ref == "main" else []
        return sha

    def merge(self, number):
        self.commit(self.files(f"refs/pr/{number}"), f"Merge #{number}")


class Hub(Served):
    """OWNER may write everywhere. VISITOR may open pull requests on public repositories.

    `requests` lists "METHOD path". `before` maps a route's name, such as "commit", to a function
    that runs first, once, and may raise a Refusal.
    """

    def __init__(self):
        self.repos, self.requests, self.before, self._lfs = {}, [], {}, {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def env(self, home, token=OWNER):
        on = ("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY")
        off = ("HF_HUB_OFFLINE", "HF_UPDATE_DOWNLOAD_COUNTS")
        places = {"HF_HOME": str(home), "HF_HUB_CACHE": f"{home}/hub"}
        places["HF_TOKEN_PATH"] = f"{home}/token"
        flags = dict.fromkeys(on, "1") | dict.fromkeys(off, "0")
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": token, **places, **flags}

    def use(self, monkeypatch, home):
        """Both libraries read their variables at import, so this process needs the values set."""
        import datasets
        from huggingface_hub import HfFileSystem, constants, hf_api

        for name, value in self.env(home).items():
            monkeypatch.setenv(name, value)
        files = "{repo_id}/resolve/{revision}/"
        for owner, values in {
            constants: {
                "ENDPOINT": self.url,
                "HUGGINGFACE_CO_URL_TEMPLATE": f"{self.url}/{files}{{filename}}",
                "HF_HUB_CACHE": f"{home}/hub",
                "HF_TOKEN_PATH": f"{home}/token",
                "HF_HUB_OFFLINE": False,
                "HF_HUB_DISABLE_XET": True,
                "HF_HUB_DISABLE_TELEMETRY": True,
            },
            hf_api.api: {"endpoint": self.url},
            datasets.config: {
                "HF_ENDPOINT": self.url,
                "HUB_DATASETS_URL": f"{self.url}/datasets/{files}{{path}}",
                "HF_DATASETS_CACHE": f"{home}/datasets",
                "HF_HUB_OFFLINE": False,
                # These two would call the download counter and the viewer, on other hosts.
                "HF_UPDATE_DOWNLOAD_COUNTS": False,
                "USE_PARQUET_EXPORT": False,
            },
        }.items():
            for name, value in values.items():
                monkeypatch.setattr(owner, name, value)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # It remembers its endpoint.
        HfFileSystem.clear_instance_cache()
        return self

    def add(self, name, files=None, *, private=False):
        repo = self.repos[name] = Repo(private)
        repo.commit(
            {".gitattributes": b"*.parquet filter=lfs\n", **(files or {})}, "initial commit"
        )
        return repo

    def add_model(self, name, folder, *, gated=False):
        """Only OWNER has accepted a gated model's terms."""
        repo = self.add(name, {path.name: path.read_bytes() for path in Path(folder).iterdir()})
        repo.gated = gated
        return name

    def weights_sent(self):
        """The repository of each download of weights, in order."""
        found = (
            re.match(rf"GET /{_NAME}/resolve/.*\.safetensors$", line) for line in self.requests
        )
        return [match[1] for match in found if match]

    def handle(self, line, request):
        self.requests.append(line)
        for route, name in _ROUTES.items():
            if match := re.fullmatch(route, line):
                self.before.pop(name[1:], lambda: None)()
                return getattr(self, name)(request, *(g and unquote(g) for g in match.groups()))
        raise Refusal(404, "No such route")

    def _repo(self, request, name, *, write=False):
        if request.token not in ("", OWNER, VISITOR):
            raise Refusal(401, "Invalid credentials in Authorization header")
        repo = self.repos.get(name)
        if not repo or (repo.private and request.token != OWNER):
            raise Refusal(404 if request.token else 401, "Repository not found", "RepoNotFound")
        if (
            write
            and request.token != OWNER
            and not (request.token and "create_pr" in request.query)
        ):
            raise Refusal(403, "Forbidden: pass create_pr=1 to open a pull request")
        return repo

    def _create(self, request):
        asked = request.json()
        name = f"{asked['organization']}/{asked['name']}"
        if request.token != OWNER or asked.get("type") != "dataset":
            raise Refusal(403, "You don't have the rights to create a dataset here")
        if name in self.repos:
            raise Refusal(409, "You already created this dataset repo")
        self.add(name, private=asked.get("visibility") == "private")
        return {"url": f"{self.url}/datasets/{name}"}

    def _validate(self, request):
        found = metadata(request.json()["content"])
        if not all(re.fullmatch("[a-z]{2,3}", code) for code in found.get("language", ())):
            raise Refusal(400, body={"errors": [{"message": '"language" must be an ISO 639 code'}]})
        if found.get("license", "other") not in LICENCES:
            errors = [{"message": '"license" must be one of the known ids'}]
            raise Refusal(400, body={"errors": errors})
        return {"errors": [], "warnings": []}

    def _settings(self, request, name):
        self._repo(request, name, write=True).private = request.json()["visibility"] == "private"
        return {}

    def _info(self, request, name, revision):
        repo = self._repo(request, name)
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        sha = repo.resolve(revision)
        return {"id": name, "sha": sha, "private": repo.private, "siblings": siblings}

    def _refs(self, request, name):
        repo = self._repo(request, name)

        def listed(kind, refs):
            return [{"name": n, "ref": f"refs/{kind}/{n}", "targetCommit": c} for n, c in refs]

        branches = listed("heads", [("main", repo.refs["main"])])
        return {"branches": branches, "converts": [], "tags": listed("tags", repo.tags.items())}

    def _tree(self, request, name, revision, folder):
        entries = _entries(self._repo(request, name).files(revision))
        if folder and entries.get(folder, {}).get("type") != "directory":
            raise Refusal(404, "Entry not found", "EntryNotFound")
        prefix, deep = f"{folder}/" if folder else "", request.query.get("recursive") == ["true"]
        below = {p.removeprefix(prefix): e for p, e in entries.items() if p.startswith(prefix)}
        return [entry for path, entry in below.items() if deep or "/" not in path]

    def _paths_info(self, request, name, revision):
        entries = _entries(self._repo(request, name).files(revision))
        return [entries[p] for p in parse_qs(request.content.decode())["paths"] if p in entries]

    def _resolve(self, request, name, revision, path):
        repo = self._repo(request, name)
        if repo.gated and request.token != OWNER:
            status = 403 if request.token else 401
            raise Refusal(status, f"Access to model {name} is restricted.", "GatedRepo")
        commit = {"X-Repo-Commit": repo.resolve(revision)}
        if (content := repo.files(revision).get(path)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound", **commit)
        return 200, commit | {"ETag": f'"{_oid(path, content)}"'}, content

    def _preupload(self, request, name, revision):
        held, answers = self._repo(request, name, write=True).files(revision), []
        for path in (file["path"] for file in request.json()["files"]):
            mode = "lfs" if path.endswith(".parquet") else "regular"
            oid = _oid(path, held[path]) if path in held else None
            answers.append({"path": path, "uploadMode": mode, "shouldIgnore": False, "oid": oid})
        return {"files": answers}

    def _lfs_batch(self, request, name):
        self._repo(request, name)
        objects = request.json()["objects"]
        for new in (entry for entry in objects if entry["oid"] not in self._lfs):
            new["actions"] = {"upload": {"href": f"{self.url}/lfs/{new['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def _lfs_put(self, request, oid):
        if hashlib.sha256(request.content).hexdigest() != oid:
            raise Refusal(400, "The content does not match its hash")
        self._lfs[oid] = request.content
        return {}

    def _commit(self, request, name, revision):
        repo = self._repo(request, name, write=True)
        header, *steps = map(json.loads, request.content.splitlines())
        head, files = repo.resolve(revision), dict(repo.files(revision))
        if header["value"].get("parentCommit", head) != head:
            raise Refusal(412, "A commit has happened since. Please refresh and try again.")
        for kind, value in ((step["key"], step["value"]) for step in steps):
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self._lfs[value["oid"]]
            elif kind != "deletedFile" or files.pop(value["path"], None) is None:
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        number, page = len(repo.refs), f"{self.url}/datasets/{name}"
        ref = f"refs/pr/{number}" if "create_pr" in request.query else revision
        sha = repo.commit(files, header["value"]["summary"], ref)
        pull_request = {} if ref == revision else {"pullRequestUrl": f"{page}/discussions/{number}"}
        return {"commitOid": sha, "commitUrl": f"{page}/commit/{sha}", **pull_request}

    def _tag(self, request, name, revision):
        repo, tag = self._repo(request, name, write=True), request.json()["tag"]
        if tag in repo.tags:
            raise Refusal(409, "Tag reference exists already")
        repo.tags[tag] = repo.resolve(revision)
        return {}


def metadata(card):
    text = card.decode() if isinstance(card, bytes) else card
    return yaml.safe_load(text.split("\n---\n")[0].removeprefix("---\n"))


def _oid(path, content):
    if path.endswith(".parquet"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def _entries(files):
    entries = {}
    for path, content in files.items():
        for folder in (path[: slash.start()] for slash in re.finditer("/", path)):
            entries[folder] = {"type": "directory", "path": folder, "oid": "0" * 40}
        entries[path] = {"type": "file", "path": path, "size": len(content)}
        entries[path]["oid"] = _oid("", content)
        if path.endswith(".parquet"):
            pointer = {"oid": _oid(path, content), "size": len(content), "pointerSize": 130}
            entries[path]["lfs"] = pointer
    return entries


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, token = urlsplit(self.path), self.headers.get("Authorization", "")
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(token.removeprefix("Bearer "), parse_qs(url.query), content)
        try:
            reply = self.server.hub.handle(f"{self.command} {url.path}", request)
        except Refusal as refusal:
            reply = refusal.reply
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        if not isinstance(body, bytes):
            headers, body = (
                headers | {"Content-Type": "application/json"},
                json.dumps(body).encode(),
            )
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
