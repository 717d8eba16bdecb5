"""`--template` over the rows of JSON Lines, and of CSV as spreadsheets save it."""

import pytest

from maskwright.cli.prompts import Input
from maskwright.cli.template import Template

CLEAN = 'id,review\n1,"Good, ""fast""; cheap"\n2,"Två\nlines"\n'
ROWS = [{"id": "1", "review": 'Good, "fast"; cheap'}, {"id": "2", "review": "Två\nlines"}]


def separated(separator):
    return CLEAN.replace("id,", f"id{separator}").replace(',"', f'{separator}"')


@pytest.fixture
def read(tmp_path):
    def lines(content, template="<{review}>", name="in.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Input(str(tmp_path / name), template and Template(template), **options).read()[0]

    return lines


@pytest.mark.parametrize(
    "content",
    [
        *map(separated, [",", ";", "\t", "|", ", "]),
        separated("\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "Review\n\n" + CLEAN,
        "Reviews, May 2024;\n;\nExported;today\n" + separated(";"),
        "sep=;\n" + separated(";"),
        CLEAN.replace("\n2", "\n\n , \n2") + ",\n,\n",
        CLEAN.replace("\n2", "\nid,review\n2"),
        CLEAN.replace("w\n", "w,\n").replace('"\n', '",\n'),
        CLEAN.replace("id,review", "id ,review "),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    lines = read(content)
    assert [line.fields for line in lines] == ROWS
    assert [line.prompt for line in lines] == [f"<{row['review']}>" for row in ROWS]


def test_one_column_has_no_separator(read):
    lines = read('Prompt\nGood, fast; cheap\n"a ""b"""\n', None)
    assert [line.prompt for line in lines] == ["Good, fast; cheap", 'a "b"']


def test_another_encoding_can_be_named(read):
    assert [line.fields for line in read(CLEAN.encode("cp1252"), encoding="cp1252")] == ROWS


def test_every_column_with_values_keeps_a_name(read):
    (line,) = read(",a,review,a,temperature\n0,x,Hi,y,21\n")
    assert list(line.fields) == ["column 1", "a", "review", "a (2)", "temperature"]
    assert line.sampling == {}


@pytest.mark.parametrize(
    ("content", "template", "message"),
    [
        (CLEAN, "{text}", 'no column "text": the header seems to be "id", "review"'),
        (CLEAN, None, "as in --template"),
        ("review,review\na,b\n", "{review}", 'line 1: two columns are named "review"'),
        ('id,review\n1,"Good\n2,Bad\n', "{review}", 'line 2: a cell that starts with "'),
        (CLEAN.encode("cp1252"), "{review}", "0xE5 is not UTF-8.*--encoding"),
        ("id,review\n", "{review}", "no prompts"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(read, content, template, message):
    with pytest.raises(ValueError, match=f"in.csv: .*{message}"):
        read(content, template)


def test_a_bad_row_fails_alone(read):
    lines = read('id,review\n1,"a\nb"\n2,Good, fast\n3,\n4,Fine\n')
    assert [(line.number, (line.error or "")[:16]) for line in lines] == [
        *((2, ""), (4, "it has 3 cells b"), (5, "there is no text"), (6, ""))
    ]


def test_a_template_reads_only_its_own_braces(read):
    template = 'As {"a": 1} or {{b}}: {Full Name} gave {stars}.'
    rows = '{"full name": "{stars}", "stars": [5], "choice": 1}\n{"stars": 1}\n'
    good, bad = read(rows, template, "in.jsonl")
    assert good.prompt == 'As {"a": 1} or {b}: {stars} gave [5].'
    assert (good.quoted, good.blanked) == ("{stars}\n[5]", "{stars} gave [5]")
    assert bad.error == 'there is no field "Full Name", only "stars"'


def test_one_field_can_be_the_rows_own_text(read):
    line, _, empty = read(CLEAN + "3,\n", "{id}: {review}", text_field="review")
    assert empty.error == 'there is no text in "review"'
    assert line.quoted == line.blanked == ROWS[0]["review"]
