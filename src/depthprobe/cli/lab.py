"""The commands that need no checkout. Each imports what is heavy when it runs."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from depthprobe import api
from depthprobe.questions.columns import open_question_file
from depthprobe.settings import DEFAULT_MODEL, ReadOptions
from depthprobe.store import storage

app = typer.Typer()


def _reading(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Reading the questions")


QuestionColumn = Annotated[str | None, _reading("The column that holds the questions.")]
Template = Annotated[str | None, _reading("Joins columns, as in '{passage} {question}'.")]
AnswerColumn = Annotated[str | None, _reading("The column that holds the gold answers.")]
ModelAnswerColumn = Annotated[str | None, _reading("The column that holds a model's answers.")]
LabelColumn = Annotated[str | None, _reading("The column that says whether those are right.")]
NoHeader = Annotated[bool, _reading("The columns are then 1, 2 and so on.", "--no-header")]
SkipBadRows = Annotated[bool, _reading("Count them, and read the rest.", "--skip-bad-rows")]
Encoding = Annotated[str | None, _reading("Such as cp1251. Default: detected.")]


def _read_options(context: typer.Context) -> dict[str, Any]:
    return {name: context.params[name] for name in ReadOptions.model_fields}


@app.command()
def run(
    context: typer.Context,
    out: Annotated[Path, Option(help="The folder for the probe, tables, charts and report.")],
    model: Annotated[
        list[str] | None,
        Option(help="A Hub id or a folder. Repeat it for several.", show_default=DEFAULT_MODEL),
    ] = None,
    revision: Annotated[
        list[str] | None, Option(help="A revision on the Hub: none, or one for each model.")
    ] = None,
    questions: Annotated[
        list[Path] | None,
        Option(help="A question file. Repeat it for several.", show_default="built-in facts"),
    ] = None,
    samples: Annotated[int, Option(help="Half right, half wrong.")] = api.DEFAULT_SAMPLES,
    params_file: Annotated[
        Path | None, Option("--params", help="A YAML file with any sections of params.yaml.")
    ] = None,
    controls: Annotated[
        bool, Option("--controls", help="Also the controls, the claims and the detection table.")
    ] = False,
    score_column: Annotated[
        list[str] | None,
        Option(help="Your own detector's scores, higher for a right answer. It may repeat."),
    ] = None,
    question_column: QuestionColumn = None,
    question_template: Template = None,
    answer_column: AnswerColumn = None,
    model_answer_column: ModelAnswerColumn = None,
    label_column: LabelColumn = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    encoding: Encoding = None,
) -> None:
    """Fit a probe and run the pathway experiment, on any models and questions."""
    outputs = api.run(
        out,
        model=model or DEFAULT_MODEL,
        revision=revision,
        questions=questions or None,
        samples=samples,
        params=params_file,
        controls=controls,
        score_column=score_column,
        **_read_options(context),
    )
    if outputs.claims:
        from depthprobe.claims.table import summary

        print(f"\n{summary(outputs.claims)}\n")
    print(*outputs.summary, sep="\n")
    print(f"Wrote the probe, the tables and the charts to {out}/. Open {outputs.report}.")


@app.command()
def score(
    context: typer.Context,
    run: Annotated[Path, Argument(help="The folder that `run` wrote.")],
    file: Annotated[Path, Argument(help="Questions, with or without a model's answers.")],
    out: Annotated[Path, Option(help="The CSV file for the rows and their scores.")],
    model: Annotated[
        str | None, Option(help="One of the run's models, or where its weights now are.")
    ] = None,
    trained_on: Annotated[str | None, Option(help="One of the run's question sets.")] = None,
    question_column: QuestionColumn = None,
    question_template: Template = None,
    answer_column: AnswerColumn = None,
    model_answer_column: ModelAnswerColumn = None,
    label_column: LabelColumn = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    encoding: Encoding = None,
) -> None:
    """Give each short answer its probability of being right. It needs no gold."""
    from depthprobe.lab import scored_rows
    from depthprobe.results import load

    results, out = load(run), out.expanduser()
    scored_rows.check_can_write(out, file.expanduser())
    left_over = storage.drafts_in(out.parent)
    rows = results.score(file, model=model, trained_on=trained_on, **_read_options(context))
    scored_rows.write_csv(out, rows)
    storage.remove(left_over)
    print(f"Wrote {out}.")


@app.command()
def export(
    source: Annotated[Path, Argument(help="A run's folder, or a profile.")],
    out: Annotated[Path, Option(help="The folder for the charts, tables and captions.")],
    width: Annotated[float, Option(help="In inches. The default fits a column.")] = 3.0,
) -> None:
    """Write the charts as PDF and SVG, and the main tables as LaTeX, for your own paper."""
    from depthprobe.lab.export import export
    from depthprobe.results import load

    names = export(load(source), out.expanduser(), width)
    print(f"Wrote to {out}/, each with a .caption.tex:")
    for name in names:
        if not name.endswith((".svg", ".caption.tex")):
            print(f"  {name}")


@app.command()
def questions(
    context: typer.Context,
    file: Path,
    question_column: QuestionColumn = None,
    question_template: Template = None,
    answer_column: AnswerColumn = None,
    model_answer_column: ModelAnswerColumn = None,
    label_column: LabelColumn = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    encoding: Encoding = None,
) -> None:
    """Print a question file as it was understood, as JSON Lines."""
    read = open_question_file(file, **_read_options(context))
    print(*read.describe(), sep="\n", file=sys.stderr)
    for question in read.questions:
        fields = {name: value for name, value in vars(question).items() if value is not None}
        line = json.dumps(fields, ensure_ascii=False)
        sys.stdout.buffer.write(f"{line}\n".encode())
