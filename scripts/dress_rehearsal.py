"""The `paper` profile's real stages, from preflight to chart, on random weights of the real sizes.

    python scripts/dress_rehearsal.py WORK_FOLDER [FAMILY...]

Needs the `dev` extra, 20 GB of disk and 17 GB of memory. The judge is a stand-in on loopback, and
the results mean nothing. It prints each family's peak memory and disk beside the preflight's.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tqdm import tqdm

from depthprobe import Question, params
from depthprobe.machine import Machine
from depthprobe.models import seeded
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
import published
import support
import tiny
import vocabularies

MODELS = {
    "llama": ("llama-3_2-1b", published.LLAMA_1B),
    "ouro": ("ouro-1_4b-thinking", published.OURO_1_4B),
    "mistral": ("mistral-7b-v0_1", published.MISTRAL_7B),
}
ARTIFACTS = ("artifacts", ".dvc/cache", "build/resume")


def prepare(work: Path, family: str) -> None:
    """Makes the model and a checkout that runs it alone, and moves there."""
    (key, config), model = MODELS[family], work / f"random-{family}"
    if not (model / "model.safetensors.index.json").exists():
        vocabularies.SAVERS[family](model)
        seeded.write_weights(model, config)
    shutil.rmtree(work / family, ignore_errors=True)
    os.chdir(support.empty_checkout(work / family))
    with support.editing() as edited:
        edited["models"][key].update(source=str(model), revision=None)
        edited["answers"].update(style="zero_shot", instruction="", max_new_tokens=2, drop=[])
        edited["datasets"]["own"] = {"file": "inputs/own.jsonl"}
        edited["decoding"]["ouro-1_4b-thinking"].update(max_new_tokens=24, max_perplexity=1e9)
        paper = edited["profiles"]["paper"]
        paper.update(models=[key] * (family != "ouro"), datasets=["own"], samples=20)
        paper["safety"].update(
            models=[key] * (family == "ouro"), steps=[1, 4], prompts="everyday", pairs=None
        )
    if family != "ouro":
        write_questions(key)


def write_questions(key: str) -> None:
    """Every other gold answer is what the model says."""
    loaded = params.load()
    questions = [Question(f"Where is {q.subject}?", (), q.subject) for q in tiny.CITIES[:28]]
    with Runner(loaded.models[key], "portable", Machine(device="cpu"), "gold") as runner:
        replies = ask(runner, questions, loaded.answers)
    rows = [
        {
            "question": q.question,
            "subject": q.subject,
            "answers": [r.answer if at % 2 else "Atlantis"],
        }
        for at, (q, r) in enumerate(zip(questions, replies, strict=True))
    ]
    tiny.write_jsonl(Path("inputs/own.jsonl"), rows)


def disk_in_use() -> int:
    size = 0
    for file in (file for folder in ARTIFACTS for file in Path(folder).glob("**/*")):
        with suppress(FileNotFoundError):
            size += file.stat().st_size if file.is_file() else 0
    return size


def rehearse(family: str) -> str:
    started, disk, memory = time.monotonic(), 0, 0
    command = [sys.executable, "-m", "depthprobe", "reproduce", "paper", family]
    with Path("printed.txt").open("w") as printed:
        run = subprocess.Popen(command, stdout=printed)
        while run.poll() is None:
            with suppress(FileNotFoundError, IndexError, psutil.NoSuchProcess):
                # Each stage is a process of its own.
                for process in [own := psutil.Process(run.pid), *own.children(recursive=True)]:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    memory = max(memory, 1024 * int(status.split("VmHWM:")[1].split()[0]))
                disk = max(disk, disk_in_use())
            time.sleep(0.1)
    text = Path("printed.txt").read_text()
    if run.returncode or not list(Path("figures/paper").glob(f"{family}_*.png")):
        sys.exit(f"{text}\n{family}: the rehearsal failed.")
    predicted = re.findall(r"\S+ GiB of memory|\S+ of disk", text)
    return (
        f"{(time.monotonic() - started) / 60:.0f} minutes, {memory / 2**30:.2f} GiB of memory and "
        f"{tqdm.format_sizeof(disk, 'B')} of disk. Predicted: {' and '.join(predicted)}."
    )


def main(folder: str, *families: str) -> None:
    work = Path(folder).resolve()
    with support.serving(lambda r: support.completion(f"{support.asked(r)['tag']}: 1")) as judge:
        os.environ.update(OPENAI_BASE_URL=judge, OPENAI_API_KEY="none", DEPTHPROBE_DEVICE="cpu")
        for family in families or MODELS:
            prepare(work, family)
            print(f"Rehearsed {family}: {rehearse(family)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
