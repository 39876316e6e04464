"""The HTML report, offline, in a real browser."""

import shutil

import pytest
from saved_bisects import save_bisect
from saved_nights import commit, night, save
from saved_runs import HOSTILE, save_run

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
    assert "1 cell failed" in page.inner_text("h1")
    assert "</script><img" in page.locator(".problem").first.inner_text()
    assert (page.locator(".js-plotly-plot").count(), page.locator("main a").count()) == (4, 0)
    assert "repaid in" in page.inner_text("main")
    page.locator(".opens", has_text="batch=1/onednn").click()
    page.locator(".opens", has_text="batch=2/inductor").click()
    failed, healthy = page.locator(".detail").all()
    assert "--cell net0/batch=1/onednn" in failed.inner_text()
    assert "End of the log" in failed.inner_text()
    assert (healthy.locator(".point").count(), "graphs: 1" in healthy.inner_text()) == (60, True)


@pytest.mark.slow
def test_a_thousand_cells_can_be_sorted_and_filtered(open_report, project):
    page = open_report(save_run(project.path / "run", 200))
    cells = page.locator("section", has_text="Every cell")
    for _ in range(2):
        cells.get_by_role("button", name="speed-up").click()
    shown = [float(text[:-1]) for text in cells.locator(".opens td:nth-child(3)").all_inner_texts()]
    assert (len(shown), shown) == (50, sorted(shown, reverse=True))
    cells.get_by_label("Filter").fill("net7/ skipped")
    assert cells.locator(".opens").count() == 8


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
    assert page.locator("section", has_text="Ratios").locator(".scatterlayer .point").count() == 11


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
