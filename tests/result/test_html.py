import os
import re
import shutil
import subprocess

import pytest

from smtmc.model.errors import SourceLocation
from smtmc.model.values import Fn
from smtmc.result.html import render_page
from smtmc.result.result import Event, Outcome, Result, Step, Trace
from smtmc.result.sequence_diagram import build_diagram

MARKUP = '</script><img src=x onerror="document.title=1">{{ 7 * 7 }}'
LONG_LABEL = "Append(term=3, entries=(" + "Entry(key='東京', value=17), " * 5 + "W" * 90 + "))"
EVENTS = [
    (),
    (Event("local", "client", "timer"), Event("send", "client", "REQ", "server")),
    (Event("send", "client", "REQ", "server"),),
    (Event("receive", "server", "REQ", "client"), Event("send", "server", MARKUP, "client")),
    (Event("drop", "server", "REQ", "client"), Event("local", "the standby server in 東京 " * 2, LONG_LABEL)),
]
STEPS = tuple(
    Step(f"Act({index})", {"f": Fn(a=index, b=0), "s": MARKUP}, watched={MARKUP: index}, events=events)
    for index, events in enumerate(EVENTS)
)
TRACE = Trace(STEPS, loop=2)
RESULT = Result(
    "violated",
    MARKUP,
    "liveness",
    MARKUP,
    place=SourceLocation(MARKUP, 1, 1, MARKUP),
    trace=TRACE,
    properties=(Outcome(MARKUP, "violated", message=MARKUP, trace=TRACE),),
    warnings=(MARKUP,),
    constants={"Nodes": "{a, b}", MARKUP: MARKUP},
    coverage={"Act": (4, 9), MARKUP: (0, 0)},
    induction={"TypeOK": {"Act": "holds", MARKUP: "holds"}, MARKUP: {"Act": "violated", MARKUP: "unknown"}},
)
# Loads the report in an iframe, simulates user input, and records the visible content.
DRIVER = """<iframe src="report.html"></iframe><script>
onload = () => {
  const report = frames[0].document;
  const getVisibleSteps = () => [...report.querySelectorAll("article")].filter((step) => step.offsetHeight);
  const observations = [];
  const recordSteps = () =>
    observations.push(getVisibleSteps().map((step) => step.querySelector("code").textContent).join());
  const getCurrentButton = () => report.querySelector("[aria-current]");
  const pressKey = (key) => getCurrentButton().dispatchEvent(new KeyboardEvent("keydown", { key }));
  recordSteps();
  pressKey("ArrowDown"), recordSteps();
  pressKey("ArrowUp"), recordSteps();
  report.querySelectorAll("nav button")[3].click(), recordSteps();
  observations.push(getVisibleSteps()[0].querySelector(".change").innerText);
  for (const selector of ["img", "script", ".looping", ".message", ".lost", "#induction .violated", ".bar"])
    observations.push(report.querySelectorAll(selector).length);
  observations.push(report.querySelector("#constants tr").textContent);
  const frame = report.querySelector("svg").getBoundingClientRect();
  const labels = [...report.querySelectorAll("svg text")];
  const isClipped = (box) => box.left < frame.left || box.right > frame.right || box.top < frame.top;
  observations.push(labels.map((label) => label.getBoundingClientRect()).filter(isClipped).length);
  observations.push(labels.at(-1).textContent.replaceAll(" ", "").length);
  document.body.textContent = observations.join("|");
};
</script>"""


def test_each_arrow_ends_at_its_receive_or_drop_event():
    arrows = build_diagram(TRACE).arrows
    assert [(arrow.start, arrow.end, arrow.is_lost) for arrow in arrows] == [
        (1, 3, False),
        (2, 5, True),
        (4, None, False),
    ]


def test_page_is_self_contained_and_escapes_markup():
    html = render_page(RESULT, MARKUP)
    assert "<img" not in html and "{{ 7 * 7 }}" in html
    assert not re.search(r"<link|<script src|@import|https?:", html)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_viewer_navigates_the_trace_in_a_browser(tmp_path):
    (tmp_path / "report.html").write_text(render_page(RESULT, "report"), "utf-8")
    (tmp_path / "driver.html").write_text(DRIVER)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", f"{tmp_path}/driver.html"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    navigation, label_length = "Act(4)|Act(2)|Act(1)|Act(3)|f.a = 3 2", len(LONG_LABEL.replace(" ", ""))
    assert f"<body>{navigation}|0|1|3|3|1|1|1|Nodes{{a, b}}|0|{label_length}</body>" in output
