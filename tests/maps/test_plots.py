from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.colors import LogNorm, to_hex
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

from sensorimotor import SOM, MergeSOM, SOMClassifier, SOMRegressor
from sensorimotor.maps import TableEncoder, plots
from sensorimotor.maps.plots import _text
from sensorimotor.reports.palette import get_color

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
SEQUENCES = [np.zeros((3, 1)), np.ones((5, 1))]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def som():
    return SOM((2, 2)).fit(IRIS)


@pytest.fixture(scope="module", params=["rectangular", "hexagonal"])
def non_square_som(request):
    return SOM((4, 5), topology=request.param).fit(IRIS)


def get_cells(ax):
    return ax.collections[0]


def test_plot_u_matrix_cell_values(non_square_som):
    cells = get_cells(plots.plot_u_matrix(non_square_som))
    assert_array_equal(cells.get_array(), non_square_som.u_matrix().ravel())


def test_plot_hits_cell_values(non_square_som):
    cells = get_cells(plots.plot_hits(non_square_som, IRIS))
    assert_array_equal(cells.get_array(), non_square_som.hits(IRIS).ravel())


def test_cells_form_voronoi_tessellation(non_square_som):
    cells = get_cells(plots.plot_u_matrix(non_square_som))
    centers = non_square_som.unit_positions_[:, ::-1]
    points = np.random.default_rng(0).uniform(0.6, 2.4, (200, 2))
    is_inside = np.array([path.contains_points(points) for path in cells.get_paths()])
    nearest_units = np.linalg.norm(centers[:, None] - points, axis=-1).argmin(axis=0)
    assert_array_equal(is_inside, np.arange(20)[:, None] == nearest_units)


@pytest.mark.parametrize(
    ("features", "expected_indices"),
    [(None, [0, 1, 2, 3]), ([IRIS.columns[2], 0], [2, 0]), (1, [1]), (IRIS.columns[1], [1])],
)
def test_plot_components_selects_features(som, features, expected_indices):
    for ax, index in zip(plots.plot_components(som, features), expected_indices, strict=True):
        assert ax.get_title() == IRIS.columns[index]
        assert_array_equal(get_cells(ax).get_array(), som.weights_[:, index])


def test_plot_components_rejects_unknown_feature(som):
    with pytest.raises(ValueError, match="features must be"):
        plots.plot_components(som, ["height"])


def test_plot_labels_colors_only_bmus():
    model = MergeSOM((1, 5), alpha=0, random_state=0).fit(SEQUENCES)
    facecolors = get_cells(plots.plot_labels(model, SEQUENCES, ["a", "b"])).get_facecolors()
    bmu_colors = [to_hex(facecolors[bmus[0]]).upper() for bmus in model.predict(SEQUENCES)]
    assert bmu_colors == [get_color(0), get_color(1)]
    assert np.count_nonzero(facecolors[:, 3]) == 2


def test_plot_labels_escapes_matplotlib_markup():
    model = MergeSOM((1, 5), alpha=0, random_state=0).fit(SEQUENCES)
    ax = plots.plot_labels(model, SEQUENCES, ["$\\bad$", "_b"])
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 2


def test_plot_labels_annotates_classes_beyond_palette():
    X, labels = np.arange(10.0)[:, None], list("abcdefghij")
    som = SOM((1, 12)).fit(X)
    som.weights_[:, 0] = np.arange(12) - 2
    texts = plots.plot_labels(som, X, labels).texts
    x_coordinates = {text.get_text(): text.get_position()[0] for text in texts}
    assert x_coordinates == dict(zip(labels, range(2, 12), strict=True))


def test_plot_clusters_one_color_per_label(som):
    facecolors = get_cells(plots.plot_clusters(som, [5, -1, 5, 2])).get_facecolors()
    colors = [to_hex(color, keep_alpha=True).upper() for color in facecolors]
    assert colors == [get_color(index) + "FF" for index in (2, 0, 2, 1)]


def test_plot_clusters_legend_sorted(som):
    legend = plots.plot_clusters(som, [5, -1, 5, 2]).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["-1", "2", "5"]


def test_plot_clusters_rejects_label_count_mismatch(som):
    with pytest.raises(
        ValueError, match=r"labels must have shape \(2, 2\) or \(4,\), got \(150,\)"
    ):
        plots.plot_clusters(som, SPECIES)


def test_plot_path_wraps_on_periodic_map():
    model = MergeSOM((1, 6), alpha=0, periodic=True).fit(np.eye(1))
    model.weights_[:, 0] = range(6)
    lines = plots.plot_path(model, [[4], [5], [0]]).collections[1]
    assert_allclose(np.array(lines.get_segments())[..., 0], [[4, 5], [5, 6], [-1, 0]])


def test_plot_path_single_step_draws_point():
    ax = plots.plot_path(MergeSOM((2, 2), periodic=True).fit(IRIS), IRIS[:1])
    ax.figure.canvas.draw()
    assert len(ax.collections[-1].get_offsets()) == 1


def test_plot_training_draws_on_given_axes(som):
    _, ax = plt.subplots()
    assert plots.plot_training(som, ax) is ax
    assert_array_equal(ax.lines[0].get_ydata(), som.training_errors_)


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: labels.astype(object).where(labels.notna(), None).tolist(),
        lambda labels: labels.tolist(),
        lambda labels: labels.astype("string"),
        lambda labels: labels.astype("category"),
        lambda labels: np.ma.masked_array(labels.fillna("x").tolist(), labels.isna()),
    ],
    ids=["none", "nan", "pandas_na", "categorical", "masked"],
)
def test_plot_labels_omits_missing_labels(som, convert):
    labels = pd.Series(["sand", "shale", None] * 50)
    actual = plots.plot_labels(som, IRIS, convert(labels))
    expected = plots.plot_labels(som, IRIS[labels.notna()], labels.dropna())
    assert_array_equal(get_cells(actual).get_facecolors(), get_cells(expected).get_facecolors())


def test_plot_labels_omits_empty_rows():
    som = SOM((2, 2), allow_missing=True).fit(IRIS)
    ax = plots.plot_labels(som, IRIS * np.nan, SPECIES)
    assert not get_cells(ax).get_facecolors()[:, 3].any()


def test_plot_clusters_omits_missing_labels(som):
    ax = plots.plot_clusters(som, [1, np.nan, 2, 1])
    assert_array_equal(get_cells(ax).get_facecolors()[:, 3], [1, 0, 1, 1])


@pytest.mark.parametrize(
    "plot",
    [
        plots.plot_u_matrix,
        lambda som, **style: plots.plot_hits(som, IRIS, **style),
        lambda som, **style: plots.plot_components(som, 0, **style)[0],
    ],
    ids=["u_matrix", "hits", "components"],
)
@pytest.mark.parametrize(
    "style",
    [{"vmin": 1, "vmax": 99}, {"vmin": 1, "vmax": 99, "norm": "log"}, {"norm": LogNorm(1, 99)}],
)
def test_color_plot_accepts_limits(som, plot, style):
    assert get_cells(plot(som, **style)).get_clim() == (1, 99)


def get_planes(model):
    return {ax.get_title(): get_cells(ax).get_array() for ax in plots.plot_components(model)}


def create_two_group_table():
    """Return a table of two distinct rows, which a map of two units reproduces."""
    rows = {"mass": [3000.0, 5000.0], "sex": ["f", "m"], "$len$": [2.0, 7.0], "id": [1.0, 2.0]}
    return pd.DataFrame(rows).iloc[[0, 1] * 5]


@pytest.mark.parametrize("container", ["default", "pandas"])
@pytest.mark.parametrize(
    "create_steps",
    [
        lambda: [StandardScaler()],
        lambda: [SimpleImputer(), "passthrough", make_pipeline(MinMaxScaler(), PCA(1))],
        lambda: [FunctionTransformer(np.log, np.exp), StandardScaler()],
        lambda: [
            MinMaxScaler(),
            make_column_transformer((StandardScaler(), [1]), remainder="passthrough").set_params(
                transformer_weights={"standardscaler": 3}
            ),
        ],
    ],
)
@pytest.mark.filterwarnings("ignore:When `set_output` is configured")
def test_plot_components_inverts_pipeline(create_steps, container):
    X = create_two_group_table()[["mass", "$len$"]]
    pipeline = make_pipeline(*create_steps(), SOM((1, 2)))
    planes = get_planes(pipeline.set_output(transform=container).fit(X))
    assert list(planes) == ["mass", "$len$"]
    assert_allclose(np.sort(list(planes.values())), X[:2].T, rtol=1e-3)


def test_plot_components_inverts_branches_and_omits_dropped_columns():
    numeric = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["sex"]), (numeric, ["$len$", "mass"])
    )
    planes = get_planes(make_pipeline(encoder, SOM((1, 2))).fit(create_two_group_table()))
    assert list(planes) == ["mass", "sex_m", "$len$"]
    assert_allclose(np.sort(list(planes.values())), [[3000, 5000], [0, 1], [2, 7]], 1e-3, 1e-3)


def test_plot_components_omits_unselected_features():
    pipeline = make_pipeline(StandardScaler(), SelectKBest(k=2), SOM((3, 3)), RidgeClassifier())
    planes = get_planes(pipeline.fit(IRIS, SPECIES))
    expected = pipeline[2].weights_ * IRIS.std(ddof=0).values[2:] + IRIS.mean().values[2:]
    assert list(planes) == list(IRIS.columns[2:])
    assert_allclose(np.transpose(list(planes.values())), expected)


def test_plot_components_warns_without_inverse():
    pipeline = make_pipeline(FunctionTransformer(np.log), StandardScaler(), SOM((1, 2)))
    with pytest.warns(UserWarning, match="FunctionTransformer has no inverse"):
        planes = get_planes(pipeline.fit(create_two_group_table()[["mass"]]))
    assert_allclose(np.sort(planes["mass"]), np.log([3000, 5000]), rtol=1e-3)


@pytest.mark.parametrize("convert", [lambda X: X, lambda X: X.to_numpy()])
def test_plot_components_shows_categories_of_table_encoder(convert):
    pipeline = make_pipeline(TableEncoder(), SOM((1, 2))).fit(convert(create_two_group_table()))
    axes = plots.plot_components(pipeline, [0, 1, 2])
    axes[0].figure.canvas.draw()
    assert_allclose(np.sort(get_cells(axes[0]).get_array()), [3000, 5000], rtol=1e-3)
    assert [text.get_text() for text in axes[1].get_legend().get_texts()] == ["f", "m"]


@pytest.mark.parametrize("cls", [SOM, SOMClassifier, SOMRegressor])
def test_plot_variable_and_hits_of_pipeline(cls):
    pipeline = make_pipeline(StandardScaler(), cls((5, 5))).fit(IRIS, SPECIES)
    bmus = getattr(pipeline[-1], "som_", pipeline[-1]).labels_
    values = pd.Series(np.arange(150.0), name="$a^$").mask(SPECIES == 1)
    ax = plots.plot_variable(pipeline, IRIS, values)
    ax.figure.canvas.draw()
    expected = values.groupby(bmus).mean().reindex(range(25))
    assert_allclose(get_cells(ax).get_array().filled(np.nan), expected)
    hits = get_cells(plots.plot_hits(pipeline, IRIS)).get_array()
    assert_array_equal(hits, np.bincount(bmus, minlength=25))


def test_plots_reject_model_without_map():
    with pytest.raises(TypeError, match="or a Pipeline with one, got Pipeline"):
        plots.plot_u_matrix(make_pipeline(StandardScaler()).fit(IRIS))


def compute_area(path):
    x, y = path.vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def test_plot_pies_areas_match_class_fractions():
    classifier = SOMClassifier((2, 2)).fit(IRIS, SPECIES)
    fractions = classifier.class_fractions_
    for ax in (plots.plot_pies(classifier), plots.plot_pies(classifier.som_, IRIS, SPECIES)):
        areas = np.array(list(map(compute_area, ax.collections[-1].get_paths())))
        assert_allclose(areas / (np.pi * 0.45**2), fractions[fractions > 0], rtol=0.01)


def test_plot_codebook_curves_and_stars_match_weights(som):
    curves = np.array(plots.plot_codebook(som).collections[-1].get_segments())
    heights = som.unit_positions_[:, :1] - curves[..., 1]
    assert np.corrcoef(heights.ravel(), som.weights_.ravel())[0, 1] == pytest.approx(1)
    wedges = plots.plot_codebook(som, kind="stars").collections[-1].get_paths()
    radii = [np.linalg.norm(path.vertices[1] - path.vertices[0]) for path in wedges]
    assert_allclose(radii, 0.45 * MinMaxScaler().fit_transform(som.weights_).ravel(), atol=1e-9)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("periodic", [False, True])
def test_plot_borders_encloses_one_unit(topology, periodic):
    som = SOM((4, 5), topology=topology, periodic=periodic).fit(IRIS)
    n_sides = 6 if topology == "hexagonal" else 4
    for ax in plots.plot_borders(som, np.arange(20) == 7, plots.plot_components(som, [0, 1])):
        midpoints = np.mean(ax.collections[-1].get_segments(), axis=1)
        assert_allclose(cdist(midpoints, som.unit_positions_[[7], ::-1]), [[0.5]] * n_sides)
    # A corner unit has two inner sides. Each of its others is drawn at both edges of a torus.
    segments = plots.plot_borders(som, np.arange(20) == 0).collections[-1].get_segments()
    assert len(segments) == 2 + periodic * 2 * (n_sides - 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
def test_plot_spanning_tree_is_minimal(metric):
    weights = [9, 4, 0, 1]
    som = SOM((4, 5), metric=metric, feature_weights=weights, sigma=1).fit(IRIS)
    distances = cdist(
        som.weights_, som.weights_, metric.replace("manhattan", "cityblock"), w=weights
    )
    segments = plots.plot_spanning_tree(som, layout="lattice").collections[1].get_segments()
    edges = cdist(np.concatenate(segments), som.unit_positions_[:, ::-1]).argmin(1).reshape(-1, 2)
    expected = np.transpose(minimum_spanning_tree(distances + 1).nonzero())
    assert set(map(frozenset, edges)) == set(map(frozenset, expected))


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (8, 8)])
def test_tree_layout_separates_nodes(shape):
    som = SOM(shape).fit(IRIS)
    ax = plots.plot_spanning_tree(som, som.cluster_units())
    centers = [path.vertices[0] for path in ax.collections[-1].get_paths()]
    assert (cdist(centers, centers) + np.eye(len(centers))).min() > 0.25
    plots.plot_pies(som, IRIS, SPECIES, ax, layout="tree").figure.canvas.draw()
    pie_centers = [path.vertices[0] for path in ax.collections[-1].get_paths()]
    assert not cdist(pie_centers, centers).min(axis=1).any()


@pytest.mark.parametrize("has_own_figure", [True, False])
def test_many_classes_are_legible(has_own_figure):
    som = SOM((14, 22), topology="hexagonal").fit(IRIS)
    rows, columns = np.indices((14, 22)) // 2
    names = np.array([f"a_long_common_prefix_of_every_class_{index}" for index in range(77)])
    ax = None if has_own_figure else plt.subplots(layout="constrained")[1]
    ax = plots.plot_clusters(som, names[rows * 11 + columns], ax)
    ax.figure.canvas.draw()
    texts = [*ax.texts, *(ax.get_legend().get_texts() if has_own_figure else ())]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    if has_own_figure:
        assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
        entries = dict(text.get_text().split(". ") for text in ax.get_legend().get_texts())
        assert sorted(entries[text.get_text()] for text in ax.texts) == sorted(names)
    else:
        assert len(texts) > 10
        assert {text.get_text() for text in texts} <= set(names)


@pytest.fixture
def system_fonts(monkeypatch):
    """The font files that are installed besides DejaVu."""
    paths, entries = [], font_manager.fontManager.ttflist
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    entries = [entry for entry in entries if entry.name.startswith(("DejaVu", "Last Resort"))]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", entries)
    yield paths
    _text._find_fallback_fonts.cache_clear()


def test_cjk_labels_use_an_installed_font(som, system_fonts, tmp_path):
    builder, glyphs = FontBuilder(1000), [".notdef", "cat"]
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap({ord("猫"): "cat"})
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Test CJK", "styleName": "Regular"})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.save(tmp_path / "cjk.ttf")
    system_fonts.append(str(tmp_path / "cjk.ttf"))
    ax = plots.plot_clusters(som, ["猫", "猫", "a", "a"])
    ax.figure.canvas.draw()  # A missing glyph would warn.
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "猫"]


def test_cjk_labels_are_escaped_without_a_font(som, system_fonts):
    with pytest.warns(UserWarning, match="no installed font has '犬猫'"):
        ax = plots.plot_clusters(som, ["猫", "猫", "犬", "犬"])
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\u72ac", r"\u732b"]
