"""The HTML report, offline, in a real browser."""

import itertools
import json
import shutil

import pytest
from saved_bisects import save_bisect
from saved_nights import commit, night, save
from saved_runs import HOSTILE, LONG_NAME, save_run, save_sweep

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, project):
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )

    def open_report(*folders):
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
    assert "</script><img" in page.locator(".problem").first.inner_text()
    assert (page.locator(".js-plotly-plot").count(), page.locator("main a").count()) == (1, 0)
    assert "repaid in" in page.inner_text("main")
    page.locator(".opens", has_text="batch=1/onednn").click()
    page.locator(".opens", has_text="batch=2/inductor").click()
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
    texts = cells.locator(".opens td:nth-child(4)").all_inner_texts()
    shown = [float(text.partition("x")[0]) for text in texts]
    assert (len(shown), shown) == (40, sorted(shown, reverse=True))


@pytest.mark.slow
def test_a_thousand_cells_stay_legible_in_a_narrow_window(open_report, project):
    page = open_report(save_sweep(project.path / "run"))
    page.set_viewport_size({"width": 900, "height": 800})
    page.reload()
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
    assert {"1", "50", "262144"} <= set(chart.locator(".xtick").all_text_contents())
    eager = chart.evaluate("chart => chart.data[0]")
    assert (eager["x"][2], eager["y"][2]) == (16, None)  # the failed cell is a gap, in its place

    matching(page, "te batch=1")
    labels = section(page, "Speed-ups").locator("tbody th").all_inner_texts()
    assert len(set(labels)) == len(labels) == 16
    assert labels[0] == f"{LONG_NAME} batch=1 mode=eval dtype=native"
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
        in page.locator("section", has_text="History of all").inner_text()
    )
    page.get_by_label("Run").select_option("compared")
    assert page.locator("h1").last.inner_text().startswith("5 regressions")
    assert section(page, "Change in time").locator(".dot").count() == 11


def test_a_bisect_leads_with_its_culprit_and_charts_the_commits_tried(open_report, project):
    page = open_report(save_bisect(project.path / "found"))
    assert page.inner_text("h1") == "Culprit: c20 Change <b>c20</b> </script>"
    chart, steps = page.locator(".js-plotly-plot"), page.locator(".steps tr").count() - 1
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
    page = open_report("nights")
    page.set_viewport_size({"width": 900, "height": 700})
    page.reload()
    ticks = page.locator(".js-plotly-plot").first.locator(".xtick text")
    boxes = sorted((tick.bounding_box() for tick in ticks.all()), key=lambda box: box["x"])
    assert len(boxes) > 2
    assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))


def test_an_incomplete_search_has_a_banner_and_its_answer(open_report, project):
    folder = save_run(project.path / "run", 1)
    lines = (folder / "results.jsonl").read_text().splitlines()
    planned = [json.loads(line)["id"] for line in lines]
    (folder / "run.json").write_text(json.dumps({"planned": [*planned, "net0/batch=1/aoti"]}))
    answer = {"benchmark": "net0", "shape": {"batch": 1}, "group": "net0/batch=1", "speedup": 2.0}
    answer |= {"fuser": "inductor", "baseline_fuser": "eager", "not_tried": {"aoti": "no time"}}
    (folder / "fastest.json").write_text(json.dumps([answer]))
    page = open_report(folder)
    assert "1 of 6 cells has no result, such as net0/batch=1/aoti" in page.inner_text(".banner")
    assert page.inner_text("h1") == "inductor is fastest, 2.00x over eager"
    ways = page.locator("section").first
    assert ways.locator("tbody .tag").all_inner_texts()[::4] == ["fastest", "error"]
    assert "aoti: no time" in ways.inner_text()
