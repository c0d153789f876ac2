"""The `python` tool runs the code that models write for a data file, with the result that CPython gives."""

import contextlib
import io

import pytest

from bot.domain.errors import ToolError
from bot.domain.members import Member
from bot.domain.tools import TurnContext
from bot.tools.sandbox import python

FILES = {
    "fees.csv": 'Name,Fee\r\n"Ito,\nAya",12.5\r\nbo\x0cb,30\r\nCy,4\r\n',
    "logs.zip/de.csv": "Ort;Preis\nUlm;1,5\nHof;2,5\n",
}
CONTEXT = TurnContext(Member(1, "alice"), "agent", "model", 1, 2, 3, FILES)
ROWS = "import csv, io\nrows = list(csv.DictReader(io.StringIO(files['fees.csv'])))\n"
TOTALS = ROWS + "totals = {row['Name']: float(row['Fee']) for row in rows}\n"


@pytest.mark.parametrize(
    "code",
    [
        ROWS + "print(rows)",
        "from io import StringIO as S\nimport csv\nf = S(files['fees.csv'])\nnext(f)\nprint(list(csv.reader(f)))",
        "import csv\nwith open('fees.csv', newline='', encoding='utf-8') as f:\n  print(list(csv.reader(f)))",
        "f = open('fees.csv')\nprint([f.readline(), f.read(3), f.readlines(), f.read(), f.seek(0), len(f.read())])",
        "import csv\nf = open('logs.zip/de.csv')\nd = csv.Sniffer().sniff(f.read(99))\nf.seek(0)\n"
        "print(d.delimiter, list(csv.reader(f, d)), list(csv.DictReader(open('logs.zip/de.csv'), dialect=d)))",
        ROWS
        + "out = io.StringIO()\nw = csv.DictWriter(out, ['Name', 'Fee'])\nw.writerows(rows)\nprint(out.getvalue())",
        "import csv, sys\ncsv.writer(sys.stdout).writerow([1, 'a,b'])\nprint('end', file=sys.stdout)",
        TOTALS + "print(max(totals, key=totals.get), sorted(totals, key=totals.__getitem__, reverse=True))",
        TOTALS + "print(sorted(totals, key=str.lower), list(map(str.strip, [' a'])), list(map('{:.1f}'.format, [1])))",
        "from collections import Counter, defaultdict\nc = Counter('abb')\nd = defaultdict(int, c)\n"
        "print(max(c, key=c.get), min(d, key=d.get), max('abb', key='abb'.count), dict.fromkeys('a'))",
        TOTALS + "from operator import itemgetter\nimport heapq, operator\n"
        "print(heapq.nlargest(2, totals.items(), key=itemgetter(1)), operator.itemgetter('Fee', 'Name')(rows[0]))",
        TOTALS
        + "from collections import OrderedDict\ndel totals['Cy'], rows[0]\nprint(list(OrderedDict(totals)), rows)",
        TOTALS + "print(f\"\\n'Top': {max(totals, key=totals.get)!r} {totals['Cy']:.2f} \\\"{rows[0]['Fee']}\\\"\")",
        "list = []\nlist.append(1)\nprint(list, (lambda str: str.upper())('a'))",
        "import re\nprint(list(filter(re.compile('a').match, ['ab', 'ba'])))",
        "from collections import namedtuple\nclass A:\n  def __init__(self):\n    self.items = [1]\n"
        "print(A().items, namedtuple('P', 'title count')('t', 2).count, A().items.count(1))",
    ],
    ids=range(16),
)
async def test_usual_code_gives_what_cpython_does(code):
    with contextlib.redirect_stdout(expected := io.StringIO()):
        exec(code, {"files": FILES, "open": lambda name, **options: io.StringIO(FILES[name])})
    assert await python(code, CONTEXT) == expected.getvalue().rstrip()


async def test_a_file_is_found_in_a_folder_that_the_model_made_up():
    assert await python("open('/mnt/data/fees.csv').read(4)", CONTEXT) == "Name"


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("import pandas as pd", "csv.DictReader"),
        ("files['fee.csv']", "The files are: fees.csv, logs.zip/de.csv"),
        ("open('other.csv')", "The files are: fees.csv"),
        ("open('out.csv', 'w')", "Print the result"),
        ("import io\nio.BytesIO()", "only io.StringIO"),
        ("None.get", "AttributeError"),
    ],
)
async def test_a_failure_says_what_to_do_instead(code, hint):
    with pytest.raises(ToolError, match=hint):
        await python(code, CONTEXT)


async def test_every_module_in_the_description_can_be_imported():
    named = python.__doc__.partition("It has ")[2].partition(". It has no")[0]
    modules = [name.partition(".")[0] for name in named.replace(",", " ").split() if name != "and"]
    assert await python(f"import {', '.join(modules)}\n{len(modules)}") == "13"
