"""One small question set, in the forms in which people save it."""

import csv
import io
import json

import openpyxl
import pandas as pd

from depthprobe import Question

PAIRS = [
    ("Who found X-rays, in “Würzburg”?", "Röntgen"),
    ('What is "nothing" in Python?', "None"),
    ("What is sodium; briefly?", "NA"),
    ("Which agent is Bond?", "007"),
    ("How many legs has a dog?", "4"),
]
CLEAN = [Question(question, (answer,)) for question, answer in PAIRS]
OBJECTS = [{"question": question, "answer": answer} for question, answer in PAIRS]


def delimited(separator=",", header=("question", "answer"), rows=PAIRS, end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([header, *rows])
    return text.getvalue()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["Questions"], [], ["Question", "Answer"], *PAIRS[:4], [], [PAIRS[4][0], 4]]:
        book.active.append(row)
    book.create_sheet("Notes").append(["nothing here"])
    book.save(file)
    return file.getvalue()


FORMS = {
    "plain.csv": delimited().encode(),
    "tabs.tsv": delimited("\t").encode(),
    "semicolons.csv": delimited(";", end="\r\n").encode("cp1252"),
    "bars.txt": delimited("|", end="\r").encode(),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.csv": delimited("\t").encode("utf-16"),
    "title.csv": f"My quiz, 2024\n\n{delimited(header=(' QUESTION', 'Answers '))},\n\n".encode(),
    "dos.csv": delimited(end="\r\n").encode() + b"\x1a",
    "joined.csv": (delimited(rows=PAIRS[:2]) + "\ufeff" + delimited(rows=PAIRS[2:])).encode(),
    "hint.csv": f"sep=;\n{delimited(';')}".encode(),
    "list.json": json.dumps(OBJECTS, indent=1).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}).encode("utf-16"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)).replace('"4"', "[4]").encode(),
    "table.parquet": pd.DataFrame(OBJECTS).to_parquet(),
    "book.xlsx": workbook(),
}
