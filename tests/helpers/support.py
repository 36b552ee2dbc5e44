"""Commands, checkouts and loopback servers, as the tests use them."""

import contextlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML
from safetensors import safe_open

from depthprobe import cli
from depthprobe.models import numpy_products
from depthprobe.pipeline.plan import set_analysed

ROOT = Path(__file__).parents[2]
# The options with which CI admits that a committed run is outdated, if one is.
ALLOW_OUTDATED = re.findall(r"--allow-outdated=\w+", (ROOT / ".ci/run").read_text())
RELEASE = ROOT / "tests/release"
SECRET = "A LICENSED REQUEST".lower()  # computed, as a clone of these tests is searched for it
OTHER_KERNELS = {
    "MKL_CBWR": "COMPATIBLE",
    "ATEN_CPU_CAPABILITY": "default",
    "DEPTHPROBE_PRODUCTS": "torch" if numpy_products.are_faster() else "numpy",
}
SOURCES = ["src", "inputs", "paper", "dvc.yaml", "params.yaml", ".dvc/config", ".dvc/.gitignore"]
SOURCES += ["constraints.txt", ".dvcignore", ".gitignore", ".gitattributes"]
SOURCES += ["pipelines/study/dvc.yaml", "pipelines/paper/dvc.yaml", "pipelines/known/dvc.yaml"]
WITH_RESULTS = [path for path in SOURCES if not path.startswith("pipelines")]
WITH_RESULTS += ["pipelines", "dvc.lock", "results", "figures"]


@dataclass
class Result:
    code: int
    text: str


def command(*arguments):
    """Runs `depthprobe` in this process. A traceback fails the test."""
    output, code = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), 0
    with (
        mock.patch.object(sys, "argv", ["depthprobe", *map(str, arguments)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            code = stop.code
    return Result(code, output.buffer.getvalue().decode())


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "depthprobe", *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    text = process.communicate()[0]
    assert process.returncode == 0, text
    return text


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run = subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)
    return run.stdout.decode()


def commit(folder):
    git("-C", folder, "init", "--quiet")
    git("-C", folder, "add", "--all")
    git("-C", folder, "commit", "--quiet", "--message", "test")


def copy_checkout(folder, paths=SOURCES, source=ROOT):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).is_dir():
            junk = shutil.ignore_patterns("__pycache__", "*.egg-info")
            shutil.copytree(source / path, folder / path, ignore=junk)
        else:
            shutil.copyfile(source / path, folder / path)
    return folder


def empty_checkout(folder, *more):
    """One in which nothing has been run."""
    copy_checkout(folder, [*SOURCES, *more])
    (folder / "paper/paper.pdf").unlink(missing_ok=True)
    with contextlib.chdir(folder):
        set_analysed([])
    return folder


def staged_text(folder):
    """All that git holds there after `git add --all`."""
    git("-C", folder, "add", "--all")
    return b"".join(
        (folder / name).read_bytes()
        for name in git("-C", folder, "ls-files", "-z").split("\0")[:-1]
    )


def stand_in_image(checkout, folder, without=()):
    """Copies what .dockerignore lets in. Returns `docker run` for it: the real entry point."""
    listed = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"]
    for name in listed:
        if name not in without and (checkout / name).exists():
            copy_checkout(folder, [name], source=checkout)
    (folder / ".image-digest").write_text("stand-in")

    def docker_run(out, *words, **environment):
        return subprocess.run(
            ["sh", folder / "docker/entrypoint.sh", *words],
            env=os.environ | {"DEPTHPROBE_OUT": str(out)} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    return docker_run


def replace(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


@contextlib.contextmanager
def editing():
    yaml = YAML()
    yaml.preserve_quotes = True
    loaded = yaml.load(Path("params.yaml"))
    yield loaded
    yaml.dump(loaded, Path("params.yaml"))


def command_of_this_checkout(*arguments):
    """Runs the code in ./src, which a test may have edited."""
    process = start(*arguments, PYTHONPATH=str(Path("src").resolve()))
    text = process.communicate()[0]
    assert "Traceback" not in text, text
    return Result(process.returncode, text)


def contents(folder, *skipped):
    files = [file for file in folder.rglob("*") if file.is_file()]
    named = {file.relative_to(folder): file for file in files}
    return {str(n): f.read_bytes() for n, f in named.items() if not set(skipped) & set(n.parts)}


@contextlib.contextmanager
def serving(respond):
    """`respond(request)` gives (status, headers, bytes or JSON). Yields the loopback address."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "0")
            status, headers, body = respond(self)
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": len(content)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_HEAD = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def asked(request):
    return json.loads(request.body["messages"][-1]["content"].rpartition("\n")[2])


def completion(content, ending="stop"):
    message = {"role": "assistant", "content": content}
    usage = {"prompt_tokens": 700, "completion_tokens": 310}
    return 200, {}, {"choices": [{"message": message, "finish_reason": ending}], "usage": usage}


def opened_probe(file):
    with safe_open(file, "numpy") as probe:
        arrays = {name: probe.get_tensor(name) for name in probe.keys()}  # noqa: SIM118
        return arrays, json.loads(probe.metadata()["depthprobe"])
