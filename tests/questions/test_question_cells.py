"""Cells read as their owner saw them: in the file's encoding, and in the sheet's format."""

import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.xml.constants import SHARED_STRINGS

from depthprobe import DepthprobeError, Question, read_question_file
from depthprobe.questions.columns import open_question_file

WESTERN = (
    "Röntgen Zürich café Málaga São Bogotá Pelé Brontë naïve España François Dalí Tromsø Århus "
    "Straße crème Côte Émile Perú Niccolò Škoda œuvre château Þór £5 €5 100°C ½ “x” …"
)
DAY = datetime(2024, 7, 14)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("rows_before", [0, 3, 12_000])
def test_a_single_accented_letter_is_read(tmp_path, encoding, rows_before):
    words = WESTERN.split()[: 2 if rows_before > 100 else None]
    before, found = "Which is the capital?,Lima\n" * rows_before, []
    for word in words:
        (tmp_path / "q.csv").write_text(f"question,answer\n{before}Who is it?,{word}", encoding)
        found += read_question_file(tmp_path / "q.csv")[-1].answers
    assert found == words


@pytest.mark.parametrize(
    ("encoding", "question", "answer"),
    [
        ("cp1250", "Jaké je hlavní město České republiky?", "Praha"),
        ("cp1250", "Kto założył Solidarność?", "Lech Wałęsa"),
        ("iso8859-2", "Które miasto leży nad Wisłą?", "Kraków"),
        ("cp1251", "Capital of Russia?", "Москва"),
        ("koi8-r", "Столица России?", "Москва"),
        ("cp866", "Столица России?", "Москва"),
        ("cp1253", "Πρωτεύουσα της Ελλάδας;", "Αθήνα"),
        ("cp1254", "Türkiye'nin başkenti neresidir?", "Ankara"),
        ("cp1255", "מהי בירת ישראל?", "ירושלים"),
        ("cp1256", "ما هي عاصمة مصر؟", "القاهرة"),
        ("cp874", "เมืองหลวงของไทยคืออะไร", "กรุงเทพ"),
        ("shift_jis", "日本の首都はどこですか", "東京"),
        ("euc-jp", "日本の首都はどこですか", "東京"),
        ("gbk", "法国的首都是哪座城市", "巴黎"),
        ("big5", "法國的首都是哪座城市", "巴黎"),
        ("euc-kr", "한국의 수도는 어디입니까?", "서울"),
        ("utf-16-le", "Où?", "là"),
        ("utf-16-be", "Où?", "là"),
        ("utf-32", "Où?", "là"),
        ("ascii", "What is +AGE- in ~{VP~}?", "a"),
    ],
)
def test_a_short_file_is_read_in_its_encoding(tmp_path, encoding, question, answer):
    (tmp_path / "q.csv").write_text(f"question,answer\n{question},{answer}\n", encoding)
    assert read_question_file(tmp_path / "q.csv") == [Question(question, (answer,))]


def test_the_option_overrules_a_detected_encoding(tmp_path):
    (path := tmp_path / "q.csv").write_text("question,answer\nWho?,Röntgen\n", "mac-roman")
    assert "gives 'Ršntgen'. If that is wrong, set --encoding" in open_question_file(path).notes[0]
    file = open_question_file(path, encoding="mac-roman")
    assert (file.questions[0].answers, file.encoding, file.notes) == (("Röntgen",), "mac-roman", ())


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "line 2: it is not utf-8"), ("utf-9", "no encoding"), ("hex", "no encoding")],
)
def test_a_wrong_encoding_is_named(tmp_path, encoding, message):
    (tmp_path / "q.csv").write_text("question,answer\nWho?,Röntgen\n", "cp1252")
    with pytest.raises(DepthprobeError, match=f"{message}.*--encoding"):
        read_question_file(tmp_path / "q.csv", encoding=encoding)


@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\xff", b"\x9d"])
@pytest.mark.parametrize("word", ["Röntgen", "Wałęsa", "Москва", "Αθήνα", "東京", "서울", "“x”"])
@pytest.mark.parametrize("rows", [1, 300])
def test_a_stray_byte_in_utf_8_is_refused_with_its_line(tmp_path, stray, word, rows):
    text = "question,answer\n" + f"Who is it?,{word}\n" * rows
    (tmp_path / "q.csv").write_bytes(text.encode() + b"Who" + stray + b"s there?,x\n")
    with pytest.raises(DepthprobeError, match=f"line {rows + 2}: it is not utf-8"):
        read_question_file(tmp_path / "q.csv")


def test_a_character_that_was_cut_short_is_refused_with_its_line(tmp_path):
    (tmp_path / "q.csv").write_bytes("question,answer\nWho?,Röntgen\nWhy?,“x”".encode()[:-1])
    with pytest.raises(DepthprobeError, match="line 3: it is not utf-8"):
        read_question_file(tmp_path / "q.csv")


def sheet_with(folder, column, value, code):
    book = openpyxl.Workbook()
    row = {"question": "What?", "answer": "x", column: value}
    book.active.append(list(row))
    book.active.append(list(row.values()))
    book.active.cell(2, len(row)).number_format = code
    book.save(folder / "q.xlsx")
    return open_question_file(folder / "q.xlsx")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (DAY, "d mmmm", "14 July"),
        (DAY, "mmmm yyyy", "July 2024"),
        (DAY, "d-mmm-yy", "14-Jul-24"),
        (DAY, "dd/mm/yyyy", "14/07/2024"),
        (DAY, r"[$-409]dddd\,\ mmmm\ d;@", "Sunday, July 14"),
        (DAY, 'yyyy"年"m"月"', "2024年7月"),
        (DAY, "mm-dd-yy", "2024-07-14"),
        (DAY, "yyyy-mm-dd h:mm:ss", "2024-07-14"),
        (time(12), "h:mm", "12:00"),
        (time(15, 5), "h:mm AM/PM", "3:05 PM"),
        (time(0, 3, 59, 400_000), "m:ss.0", "3:59.4"),
        (timedelta(hours=36), "[h]:mm", "36:00"),
        (3.14159, "0.00", "3.14"),
        (2.675, "0.00", "2.68"),
        (2.5, "0", "3"),
        (-1.5, "0.0#", "-1.5"),
        (0.5, "# ?/?", "1/2"),
        (2.75, "# ??/??", "2 3/4"),
        (0.5, "?/8", "4/8"),
        (0.125, "0.0%", "12.5%"),
        (7, "000", "007"),
        (5551234, "000-0000", "555-1234"),
        (1234567, "#,##0", "1,234,567"),
        (1234567, '0.0,," million"', "1.2 million"),
        (12, '"$"#,##0.00', "$12.00"),
        (12, r"#,##0.00\ [$€-407]", "12.00 €"),
        (-12, "#,##0_);[Red](#,##0)", "(12)"),
        (12, '_("$"* #,##0_);_("$"* (#,##0);_("$"* "-"_);_(@_)', "$12"),
        (6.022e23, "0.00E+00", "6.02E+23"),
        (5, 'General" km"', "5 km"),
        (0.1 + 0.2, "General", "0.3"),
    ],
    ids=str,
)
def test_a_cell_reads_as_the_sheet_shows_it(tmp_path, value, code, shown):
    file = sheet_with(tmp_path, "answer", value, code)
    assert (file.questions[0].answers, file.encoding) == ((shown,), None)


@pytest.mark.parametrize(
    ("value", "code", "message"),
    [
        ("#DIV/0!", "General", "error #DIV/0!"),
        (DAY, "[$-40C]d mmmm", "Type it as text"),
        (5, '[>3]"big";0', "Type it as text"),
    ],
    ids=str,
)
def test_a_cell_that_cannot_be_shown_is_refused_where_it_is_used(tmp_path, value, code, message):
    with pytest.raises(DepthprobeError, match=f"row 2: .*{message}"):
        sheet_with(tmp_path, "answer", value, code)
    assert sheet_with(tmp_path, "notes", value, code).ignored == ("notes",)


def test_shared_and_styled_text_formulas_and_gaps_are_read(tmp_path):
    """As Excel writes them, which openpyxl does not."""
    namespace = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    strings = (
        "<si><t>question</t></si><si><t>answer</t></si><si><t>x_x000D_y</t></si>"
        "<si><r><t>Who </t></r><r><rPr><b/></rPr><t>ran?</t></r>"
        '<rPh sb="0" eb="1"><t>guide</t></rPh></si>'
    )
    rows = (
        '<row r="2"><c r="B2" t="s"><v>0</v></c><c r="D2" t="s"><v>1</v></c></row>'
        '<row r="4"><c r="B4" t="s"><v>3</v></c><c r="C4" s="0"/><c t="s"><v>2</v></c></row>'
        '<row><c/><c t="str"><f>A1</f><v>Is it?</v></c><c/><c t="b"><v>1</v></c></row>'
    )
    openpyxl.Workbook().save(tmp_path / "empty.xlsx")
    with zipfile.ZipFile(tmp_path / "empty.xlsx") as empty:
        parts = {name: empty.read(name) for name in empty.namelist()}
    parts["xl/sharedStrings.xml"] = f"<sst {namespace}>{strings}</sst>"
    parts["xl/worksheets/sheet1.xml"] = (
        f"<worksheet {namespace}><sheetData>{rows}</sheetData></worksheet>"
    )
    link = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", link.encode())
    with zipfile.ZipFile(tmp_path / "q.xlsx", "w") as book:
        for name, part in parts.items():
            book.writestr(name, part)
    expected = [Question("Who ran?", ("x", "y")), Question("Is it?", ("True",))]
    assert read_question_file(tmp_path / "q.xlsx") == expected


def test_popularity_is_the_number_under_its_format(tmp_path):
    assert sheet_with(tmp_path, "popularity", 1234, "#,##0").questions[0].popularity == 1234
