"""These look at Matplotlib's own objects, before they are saved."""

import json

import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

from finbench.records.reading import read_records
from finbench.records.suite import FOLDER
from finbench.reporting import report, study_tables
from finbench.reporting.drawing import Picture, styled
from finbench.reporting.figures.rooflines import rooflines
from finbench.reporting.figures.styles import SeriesStyles
from finbench.reporting.study import make_study
from made_up import CPU, GPU, as_schema_1, inexact, row, saved, with_info
from support import gpu

GPU_CL = gpu("opencl:0:0", GPU.name)
SIZES = (10, 100, 1000)


@pytest.fixture
def drawn(monkeypatch):
    """Each figure of these cases and any already saved, and its caption, by name."""
    found = {}

    def keep(figure, name, caption):
        found.setdefault(name, (figure, caption))
        return Picture(name, caption, b"", b"", False)

    def draw(*cases):
        saved("runs", *cases)
        report.sections(make_study(read_records(["runs"])))
        return found

    monkeypatch.setattr(report, "render", keep)
    return draw


def on_another_host(name, *cases):
    path = saved("runs", *cases)
    path.write_text(path.read_text().replace('"brand_raw": "', f'"brand_raw": "{name} '))


def lines_of(figure):
    return [container.lines[0] for container in figure.axes[0].containers]


def row_names(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def legend_of(figure):
    return [text.get_text().strip() for text in figure.legends[0].get_texts()]


def test_backends_that_tie_can_both_be_seen(drawn):
    found = drawn(*(row(device=device, size=size) for device in (GPU, GPU_CL) for size in SIZES))
    under, over = lines_of(found["throughput-black-scholes"][0])
    assert under.get_zorder() < over.get_zorder()
    assert (under.get_markersize() / over.get_markersize() > 2, under.get_linewidth() / over.get_linewidth() > 2) == (
        True,
        True,
    )


def test_a_device_has_one_colour_in_every_figure_and_its_backends_have_markers(drawn):
    times = {CPU: 3, GPU_CL: 2, GPU: 1}
    found = drawn(*(row(time, device, name) for name in ("greeks", "repo") for device, time in times.items()))
    cuda, opencl, numba = lines_of(found["suite"][0])
    assert (cuda.get_color() == opencl.get_color() != numba.get_color(), cuda.get_marker() != opencl.get_marker()) == (
        True,
        True,
    )
    bars = found["summary"][0].axes[0].patches[::2]
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [line.get_color().lower() for line in (cuda, opencl, numba)]
    assert [bar.get_width() for bar in bars] == pytest.approx([3, 1.5, 1])


@pytest.mark.parametrize("count", [2, 10])
def test_a_legend_is_a_small_part_of_its_figure(drawn, count):
    labels = [f"a rather long label, number {n}" for n in range(count)]
    cases = (
        row(label=label, size=size, precision=each) for label in labels for size in SIZES for each in ("fp32", "fp64")
    )
    figure, _ = drawn(*cases)["throughput-black-scholes"]
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert (box.height < 0.22 * figure.bbox.height, box.width <= figure.bbox.width) == (True, True)


def test_a_kernel_is_called_by_its_file(drawn):
    mine = with_info(row(fields={"kernel_source": "file", "kernel_hash": "abcdef12"}), kernel_file="mine.cu")
    older = saved("runs", row(fields={"kernel_source": "file"}), command=["finbench", "run", "--kernel", "older.cu"])
    older.write_text(json.dumps(as_schema_1(older, "kernel_file")))
    assert sorted(name.strip() for name in row_names(drawn(row(), mine)["summary"][0])[::3]) == [
        "built-in",
        "mine.cu",
        "older.cu",
    ]


def test_a_figure_names_each_device_that_it_leaves_out(drawn):
    _, caption = drawn(*(row(size=size) for size in SIZES), row(device=GPU_CL, status="failed"))[
        "throughput-black-scholes"
    ]
    assert "Did not pass: Big GPU, OpenCL" in caption


def test_error_is_drawn_against_time_for_kernels_that_trade_one_for_the_other(drawn):
    def of_file(name, time, error):
        return with_info(row(time, fields={"kernel_source": "file", "rms_error": error}), kernel_file=name)

    cases = inexact(of_file("rough.cu", 1, 1e-3)), of_file("slow.cu", 3, 1e-5), row(2, fields={"rms_error": 1e-6})
    figure, _ = drawn(*cases, row(name="bonds"))["accuracy-black-scholes"]
    assert {text.get_text(): text.xy for text in figure.axes[0].texts} == {
        "rough.cu": (1, 1e-3),
        "built-in": (2, 1e-6),
        "slow.cu": (3, 1e-5),
    }
    assert (figure.axes[0].lines[-1].get_xydata().tolist(), legend_of(figure)) == (
        [[1, 1e-3], [2, 1e-6]],
        ["passed", "inexact"],
    )


def test_time_is_drawn_against_each_swept_parameter_and_against_threads(drawn):
    swept = [
        row(1e-3 * steps, name="binomial", steps=steps, exercise=each)
        for steps in (128, 16, 32)
        for each in ("american", "european")
    ]
    found = drawn(*swept, *(row(1 / count, CPU, fields={"threads": count}) for count in (4, 1, 2)))
    (line,) = lines_of(found["sweep-binomial-steps"][0])
    assert (list(line.get_xdata()), list(line.get_ydata())) == ([16, 32, 128], pytest.approx([0.016, 0.032, 0.128]))
    assert "sweep-binomial-exercise" not in found
    (line,) = lines_of(found["threads-black-scholes"][0])
    assert (list(line.get_xdata()), list(line.get_ydata())) == ([1, 2, 4], [1, 0.5, 0.25])


def test_sobols_error_is_beside_philoxs_on_log_axes(drawn):
    cases = [
        row(name=name, size=size, fields={"estimate": 2.0, "standard_error": size**-power})
        for name, power in (("monte-carlo", 0.5), ("quasi-monte-carlo", 1))
        for size in (100, 2500, 10_000)
    ]
    figure, caption = drawn(*cases)["error-monte-carlo"]
    axes = figure.axes[0]
    assert (axes.get_xscale(), axes.get_yscale(), legend_of(figure)[:2]) == ("log", "log", ["Philox", "Sobol"])
    assert [list(line.get_ydata()) for line in axes.lines[:2]] == [[0.05, 0.01, 0.005], [0.005, 0.0002, 0.00005]]
    assert "different options" in caption


def test_a_roofline_has_the_declared_counts_under_the_measured_limits(drawn):
    limits = {"copy_bytes_s": 1e9, "fp32_flop_s": 1e10}
    cases = [with_info(row(time, device), limits=limits) for device, time in ((GPU, 2e-3), (GPU_CL, 1e-3))]
    figure, caption = drawn(*cases, row(name="bonds", dataset="financebench"))["roofline-Big GPU"]
    roof, point = figure.axes[0].lines
    assert (roof.get_xdata()[1], roof.get_ydata()[1]) == (10, 1e10)
    # An option has a byte for its type, six inputs and a price.
    assert tuple(point.get_xydata()[0]) == pytest.approx((150 / 29, 150 * 1000 / 1e-3))
    assert "No count is recorded for bonds." in caption


def test_figures_show_a_few_of_many_series_and_tables_show_all(drawn):
    found = drawn(*(row(1e-3 + n * 1e-5, label=f"build {n}") for n in reversed(range(100))), row(1.0, CPU))
    figure, caption = found["summary"]
    assert row_names(figure)[::3] == [*(f" Big GPU, CUDA, build {n}" for n in range(9)), " Some CPU, Numba, 8 threads"]
    assert "Only 10 of 101 setups in fp32 are drawn" in caption
    table = study_tables.result_table(make_study(read_records(["runs"])), "black-scholes")
    assert sum(len(page.rows) for page in table.pages()) == 101


def test_a_sweep_is_drawn_though_single_points_would_fill_its_figure(drawn):
    singles = [row(device=gpu(f"cuda:{n}", f"GPU {n}"), size=100) for n in range(1, 11)]
    sweeps = [row(time, size=size, label=label) for time, label in ((1e-3, "fast"), (1.0, "slow")) for size in SIZES]
    figure, caption = drawn(*singles, *sweeps)["throughput-black-scholes"]
    assert sorted(len(line.get_xdata()) for line in lines_of(figure)) == [1] * 8 + [3, 3]
    assert "Only 10 of 12 series are drawn: the curves, then" in caption


@pytest.mark.parametrize(("machine", "above"), [("sixteen-cores", ""), ("h100", "value-at-risk"), ("two-cores", "")])
def test_a_published_roofline_can_be_read_and_names_what_is_above_its_roof(machine, above):
    study = make_study(read_records([FOLDER / f"{machine}.json.gz"]))
    with styled():
        (drawn,) = rooflines(study, SeriesStyles(study.points))
        drawn.figure.draw_without_rendering()
        for axes in drawn.figure.axes:
            roof = axes.transData.transform_path(axes.lines[0].get_path())
            points = axes.transData.transform([name.xy for name in axes.texts])
            # An annotation's own extent would include its leader.
            boxes = {name.get_text(): Text.get_window_extent(name) for name in axes.texts}
            assert len(boxes) == 16
            for name, box in boxes.items():
                assert not roof.intersects_bbox(box, filled=False), name
                assert (box.count_overlaps(list(boxes.values())), box.count_contains(points)) == (1, 0), name
    assert len(drawn.figure.axes) == 2
    assert drawn.caption.partition("above the roof: ")[2].rstrip(".") == above


def test_with_many_machines_each_page_names_its_own_baselines():
    for n in range(15):
        on_another_host(f"Host {n}", row(), row(0.1, CPU))
    table = study_tables.result_table(make_study(read_records(["runs"])), "black-scholes")
    assert [page.caption.count("Some CPU") for page in table.pages()] == [15, 2]
