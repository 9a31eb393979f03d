import re

import pytest

from reconciler.simulation.curves import read_csv
from reconciler.simulation.documents import BadFile
from reconciler.simulation.scenario import DEFAULT, read_scenario
from reconciler.simulation.usage import Curve

SAME_CURVE = {
    "clean": "time,load\n0,0.5\n90,1200\n3600,2\n",
    "no headings, and units": "0s,500m\n1m30s,1.2k\n1h,2",
    "from Excel": '\ufeffMonday,,\r\nTime,CPU,\r\n0:00:00,0.5,\r\n0:01:30,"1,200",\r\n,,\r\n1:00,2,\r\n',
    "semicolons and decimal commas": "Zeit;Last\n0;0,5\n90;1.200\n3600;2\n",
    "tabs, and the columns swapped": "cpu\ttime\n0.5\t0\n1200\t90\n2\t3600\n",
    "among other columns": "host,time,memory,cpu\na,0,1,0.5\na,90,1,1200\na,3600,1,2\n",
    "dates, newest first": "time,load\n2027-02-01T00:30:00Z,2\n2027-01-31 23:31:30,1200\n2027-01-31 23:30,0.5\n",
    "American dates": "time,load\n1/31/2027 11:30 PM,0.5\n1/31/2027 11:31:30 PM,1200\n2/1/2027 12:30 AM,2\n",
    "Unix times": "1800000000,0.5\n1800000090,1200\n1800003600,2\n",
}
BAD_FILES = {
    "time,load\n": "has no rows of time and load",
    "time,load\n0,\n60,2\n": "load.csv:2: has no load; fill it in",
    "0,1\n60,-2\n": "load.csv:2: '-2' is not a quantity of 0 or more",
    "0,1\nTotal,1\n": "load.csv:2: 'Total' is not a time",
    "0;1\n60;2.200\n": "load.csv:2: '2.200' could be thousands or a fraction",
    "time,load\n0,1\n60,1,5\n": "load.csv:3: has more cells than headings",
    "time,a,b\n0,1,2\n": "has 3 columns; head one of them `time`, and one `cpu` or `load`",
    "23:00,1\n23:30,2\n0:00,3\n": "load.csv:3: time goes backwards",
    "01/02/2027,1\n02/02/2027,2\n": "could have its day or its month first",
    "46418.375,1\n46418.5,2\n": "a spreadsheet's number for a date",
}
BAD_SCENARIOS = [
    ("  php-apache:\n", "  php-apach:\n", "did you mean php-apache?"),
    ("    cpu: {", "    memory: {", "follows cpu; add that to the loads of php-apache"),
    ("3m: 10m", "3 min: 10m", "'3 min' is not a duration"),
    ("    cpu: {", "    cpu: missing.csv\n    other: {", "there is no file"),
    ("requests: {cpu: 200m}, limits: {cpu: 500m}", "", "every container must request cpu"),
    (
        "kind: Deployment, name: php-apache",
        "kind: Deployment, name: php",
        "did you mean Deployment/default/php-apache?",
    ),
    ("maxReplicas: 10", 'maxReplicas: "10"', "got `str`; write a whole number"),
    ("maxReplicas: 10", "maxReplicas: 0", "scenario.yaml:30: spec.maxReplicas"),
]


def written(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("text", SAME_CURVE.values(), ids=list(SAME_CURVE))
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read_csv(written(tmp_path, "load.csv", text), "cpu") == Curve((0, 90, 3600), (0.5, 1200, 2))


@pytest.mark.parametrize(("text", "message"), BAD_FILES.items(), ids=list(BAD_FILES.values()))
def test_a_bad_file_is_refused_at_its_line(tmp_path, text, message):
    with pytest.raises(BadFile, match=re.escape(message)):
        read_csv(written(tmp_path, "load.csv", text), "cpu")


@pytest.mark.parametrize(("old", "new", "message"), BAD_SCENARIOS, ids=[each[2] for each in BAD_SCENARIOS])
def test_a_load_that_cannot_drive_its_autoscaler_is_refused(tmp_path, old, new, message):
    with pytest.raises(BadFile, match=re.escape(message)):
        read_scenario(written(tmp_path, "scenario.yaml", DEFAULT.read_text().replace(old, new)))


def test_a_curve_is_straight_between_its_points_and_level_beyond_them():
    curve = Curve((10, 20, 20, 30), (1, 3, 8, 6))
    assert [curve.at(seconds) for seconds in (0, 15, 20, 25, 99)] == [1, 2, 8, 7, 6]
