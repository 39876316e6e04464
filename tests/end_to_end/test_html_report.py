"""The HTML report, offline, in a real browser."""

import dataclasses
import itertools
import json
import shutil

import pytest
from saved_bisects import save_bisect
from saved_nights import commit, night, run, save
from saved_pages import CODE, KINDS, save_comparison, save_history, save_search
from saved_runs import HOSTILE, LONG_NAME, record, save_run, save_sweep

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, project):
    page, problems = browser.new_context(offline=True, viewport=WIDE).new_page(), []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )

    def open_report(*folders, size=WIDE):
        page.set_viewport_size(size)
        assert project.call("report", *folders, "--output", "report.html").code == 0
        page.goto((project.path / "report.html").as_uri())
        return page

    yield open_report
    assert (problems, page.evaluate("window.hacked")) == ([], None)


def test_it_leads_with_the_answer_and_a_row_opens_onto_its_details(open_report, project):
    results = save_run(project.path / "run", 2) / "results.jsonl"
    results.write_text(results.read_text().replace('"net0"', '"<a href=\\"http://x\\">net</a>"'))
    page = open_report("run")
    assert "fastest in" in page.inner_text("h1")
    assert "1 cell failed" in page.inner_text("header")
    assert "</script><img" in page.locator(".note").first.inner_text()
    assert (page.locator(".js-plotly-plot").count(), page.locator("main a").count()) == (1, 0)
    assert "repaid in" in page.inner_text("main")
    page.locator(".opens", has_text="error").click()
    page.locator(".opens", has_text="inductor").last.click()
    failed, healthy = page.locator(".detail").all()
    assert "--cell net0/batch=1/onednn" in failed.inner_text()
    assert "End of the log" in failed.inner_text()
    assert (healthy.locator(".point").count(), "graphs: 1" in healthy.inner_text()) == (60, True)


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def matching(page, text):
    """Types into the filter, and returns how many cells it leaves."""
    page.get_by_label("Filter").fill(text)
    page.wait_for_function(
        "text => new URLSearchParams(location.hash.slice(1)).get('text') === text", arg=text
    )
    return int(page.inner_text(".filter p").partition(" of")[0].replace(",", ""))


@pytest.mark.slow
def test_a_thousand_cells_share_one_filter_that_knows_every_axis(open_report, project):
    page = open_report(save_sweep(project.path / "run"))
    assert page.locator("input").count() == 1
    counts = {"eval": 504, "native": 504, "inductor": 112, "batch=1": 144, "fuser=jit,te": 224}
    counts |= {"mlp batch=1 train": 18, "english": 252, "mlp/batch=1/te": 1, "batch=12": 0}
    assert {text: matching(page, text) for text in counts} == counts

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("benchmark").select_option("mlp")
    page.get_by_label("mode").select_option("train")
    page.reload()  # as for someone who was sent the link
    assert page.inner_text(".filter p") == "126 of 1,008 cells"
    assert not any(
        word in " ".join(page.locator("section").all_inner_texts())
        for word in ("MiniLM", "mode=eval")
    )
    cells = section(page, "Every cell")
    for _ in range(2):
        cells.get_by_role("button", name="speed-up").click()
    texts = cells.locator(".opens td[data-title='speed-up']").all_inner_texts()
    shown = [float(text.partition("x")[0]) for text in texts]
    assert (len(shown), shown) == (40, sorted(shown, reverse=True))


@pytest.mark.slow
def test_a_thousand_cells_stay_legible_in_a_narrow_window(open_report, project):
    page = open_report(save_sweep(project.path / "run"), size={"width": 900, "height": 800})
    too_wide = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).length"
    assert page.locator("html, section").evaluate_all(too_wide) == 0
    bars = section(page, "Other metrics")
    for name, text in {"Throughput": "tokens/s", "Latency": "p99", "Accuracy": "39 dB"}.items():
        bars.get_by_role("button", name=name).click()
        assert text in bars.locator(".value").first.inner_text()
    bars.get_by_role("button", name="Peak memory").click()
    colours = bars.locator(".bar").evaluate_all("bars => bars.map(bar => bar.style.background)")
    assert len(set(colours)) == 9

    chart = page.locator(".js-plotly-plot").first
    assert {"1", "262144"} <= set(chart.locator(".xtick").all_text_contents())
    eager = chart.evaluate("chart => chart.data[0]")
    assert (eager["x"][2], eager["y"][2]) == (16, None)  # the failed cell is a gap, in its place

    matching(page, "te batch=1")
    labels = section(page, "Speed-ups").locator(".first .group").all_inner_texts()
    assert len(set(labels)) == len(labels) == 16
    assert labels[0] == f"{LONG_NAME} batch=1"
    matching(page, "error")
    page.locator(".opens").first.click()
    log = page.locator(".detail pre", has_text="ValueError")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2


def test_several_runs_get_a_history_and_a_comparison_its_ratios(open_report, project):
    runs = [save_run(project.path / f"run{i}", 4 - i, seed=i) for i in range(3)]
    project.call("diff", runs[0], runs[1], "--out", "compared")
    page = open_report(*runs, "compared")
    assert (
        "speed-up of inductor (2 cells)"
        in page.locator("section", has_text="Over the cells").inner_text()
    )
    page.get_by_label("Result").select_option("compared")
    assert page.locator("h1").last.inner_text().startswith("5 regressions")
    assert section(page, "Change in time").locator(".dot").count() == 11


def test_a_bisect_leads_with_its_culprit_and_charts_the_commits_tried(open_report, project):
    page = open_report(save_bisect(project.path / "found"))
    assert page.inner_text("h1") == "Culprit: c20 Change <b>c20</b> </script>"
    chart, steps = page.locator(".js-plotly-plot"), page.locator(".heading").count()
    # The good end has a point, and the confirmation has none.
    assert chart.locator(".scatterlayer .point").count() == steps
    assert chart.locator(".annotation").text_content() == "culprit"


def test_nights_lead_with_their_step_and_chart_each_cell_by_date_and_commit(open_report, project):
    ratios = {0: 1, 1: 1, 2: "crashed", 4: 1.1, 5: 1.1}
    save(project.path, [night(day, {HOSTILE: ratio}) for day, ratio in ratios.items()])
    page = open_report("nights")
    assert page.inner_text("h1").startswith("1 step (1 worse) in 5 nights")
    assert "benchcell bisect" in page.locator("section", has_text="Steps").first.inner_text()
    chart = page.locator("section", has_text="History of each cell")
    assert f"2026-03-06{commit(5)[:10]}" in chart.locator(".xtick").all_text_contents()
    assert chart.locator(".annotation").text_content() == "+10.0%"
    assert chart.locator(".scatterlayer .point").count() == 5  # with the cross for the crash


@pytest.mark.slow
def test_the_labels_of_many_nights_do_not_overlap_in_a_narrow_window(open_report, project):
    save(project.path, [night(day, {"a": 1, "b": 9}) for day in range(30)])
    page = open_report("nights", size={"width": 900, "height": 700})
    ticks = page.locator(".js-plotly-plot").first.locator(".xtick text")
    boxes = sorted((tick.bounding_box() for tick in ticks.all()), key=lambda box: box["x"])
    assert len(boxes) > 2
    assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))


def test_an_incomplete_search_has_a_banner_and_its_answer(open_report, project):
    folder = save_search(project.path / "run")
    (folder / "run.json").write_text(json.dumps({"planned": ["net/-/aoti"]}))
    page = open_report(folder)
    assert "1 of 6 cells has no result, such as net/-/aoti" in page.inner_text(".banner")
    assert page.inner_text("h1") == "inductor is fastest, 2.00x over eager"
    ways = page.locator("section").first
    assert ways.locator(".bars .tag").all_inner_texts()[::4] == ["fastest", "error"]
    assert "aoti: no time" in ways.inner_text()


def test_a_search_has_the_winners_code_to_copy_and_charts_its_accuracy(open_report, project):
    page = open_report(save_search(project.path / "search"))
    ways = page.locator("section").first
    ways.get_by_role("button", name="Copy").click()
    assert page.evaluate("getSelection().toString()").strip() == CODE.strip()
    assert "optimize.py" in ways.inner_text()
    assert "beaten 1.75x" in ways.locator(".row", has_text="jit").inner_text()
    charts = section(page, "Other metrics")
    charts.get_by_role("button", name="Accuracy").click()
    assert "131 dB" in charts.locator(".row", has_text="inductor").inner_text()


def test_a_quick_run_has_its_answer_and_skips_on_the_first_screen(open_report, project):
    def quick(name):
        jit = record("jit", name=name, time_s=1, speedup=2.0, baseline=f"{name}/-/eager")
        skipped = record("te", name=name, status="skipped", reason="te needs LLVM")
        return [record("eager", name=name, time_s=2), jit, skipped]

    save(project.path, [run(0, [one for i in range(20) for one in quick(f"net{i}")], "quick")])
    page = open_report("quick")
    assert page.inner_text("h1").startswith("jit leads in 20 of 20 cases")
    assert page.get_by_text("te needs LLVM").bounding_box()["y"] < WIDE["height"]
    captions = " ".join(page.locator("section > .quiet").all_inner_texts())
    assert "Right of the line" in captions and "interval" not in captions and "box" not in captions


def test_a_piece_of_an_id_keeps_those_cells_alone(open_report, project):
    def cells(name, speedup, **shape):
        group = f"{name}/{','.join(f'{key}={value}' for key, value in shape.items())}"
        both = record("eager", time_s=1), record("jit", (speedup, speedup), time_s=1 / speedup)
        fields = {"benchmark": name, "shape": shape, "group": group}
        return [dataclasses.replace(one, id=f"{group}/{one.fuser}", **fields) for one in both]

    others = (
        cells("b", 8, batch=1) + cells("c", 8, batch=1, seq=320) + cells("d", 8, batch=11, seq=32)
    )
    save(project.path, [run(0, cells("a", 2, batch=1, seq=32) + others, "shapes")])
    page = open_report("shapes")
    assert (matching(page, "batch=1,seq=32"), page.inner_text(".card b")) == (2, "2.00x")
    assert matching(page, "batch=1,seq=32/jit") == 1


def test_filtering_keeps_the_view_and_sorting_keeps_the_focus(open_report, project):
    page = open_report(save_run(project.path / "run", 8))
    heading = page.get_by_role("heading", name="Every cell")
    heading.evaluate("node => scrollBy(0, node.getBoundingClientRect().top - 100)")
    page.get_by_label("Filter").evaluate("input => input.focus({ preventScroll: true })")
    page.keyboard.type("jit")
    page.wait_for_function("location.hash.includes('jit')")
    assert heading.bounding_box()["y"] == pytest.approx(100, abs=2)
    section(page, "Every cell").get_by_role("button", name="speed-up").focus()
    for arrow in "▲▼":
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.textContent") == f"speed-up\u00a0{arrow}"


def test_a_comparison_stresses_what_got_worse_and_cuts_no_id(open_report, project):
    page = open_report(save_comparison(project.path / "compared"))
    assert (
        page.locator(".note", has_text="decoder").locator("b").inner_text().startswith("peak mem")
    )
    for selector in (".bars .group", ".opens td:first-child"):
        assert (
            len({text for text in page.locator(selector).all_inner_texts() if "hf:" in text}) == 7
        )


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_the_dates_of_a_history_stay_whole_and_its_labels_apart(open_report, project, size):
    page = open_report(save_history(project.path / "nights"), size=size)
    assert page.inner_text("h1").startswith("1 cell has failed for 3 nights")
    assert page.locator("td[data-title='date'] .part").first.bounding_box()["height"] < 25
    chart = page.locator(".js-plotly-plot").first
    assert chart.locator(".ytick").count() > 2
    for selector in (".xtick text", ".annotation text"):
        boxes = sorted(
            (x.bounding_box() for x in chart.locator(selector).all()), key=lambda b: b["x"]
        )
        assert boxes and all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_off_the_right_edge_of_a_phone(open_report, project, kind):
    page = open_report(KINDS[kind](project.path / "saved"), size=PHONE)
    for row in page.locator(".opens").all()[:2]:
        row.click()
    edges = "nodes => nodes.map(node => node.getBoundingClientRect().right)"
    assert (
        max(page.locator("td, .value, .note, pre, .tag, svg.main-svg").evaluate_all(edges)) <= 390
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
