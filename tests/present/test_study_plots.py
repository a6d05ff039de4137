import numpy as np
import pytest

import recmem_bayes as rb

IN_PAPERS = {"evsdt": "EVSD", "uvsdt": "UVSD", "dpsdt": "DPSD", "2htm": "2HT"}


def names(labels):
    return [label.get_text() for label in labels]


def test_the_darkest_scores_are_each_persons_winners(comparison):
    ax = rb.plot_scores(comparison)
    models, shades = np.array(names(ax.get_yticklabels())), ax.collections[0].get_array()
    drawn = {
        person: set(models[column == 0])
        for person, column in zip(names(ax.get_xticklabels()), shades.T, strict=True)
    }
    winners = comparison.winners().set_index("id").nml
    assert list(models) == list(comparison.summary().model.map(IN_PAPERS))
    for person in comparison.data.ids[:5]:
        assert drawn[person] == {IN_PAPERS[name] for name in winners[person].split(" = ")}


def test_one_persons_scores_are_bars(binary):
    result = rb.compare(binary, ["evsdt", "2htm"], se=0.1, fia_se=0.05, jobs=1)
    scores = np.sort(result.to_frame().aic)
    assert [bar.get_width() for bar in rb.plot_scores(result, "AIC").patches] == pytest.approx(
        scores - scores[0]
    )


def test_flexibility_is_the_penalty_and_misfit_half_of_g2(comparison, key):
    ax, table = rb.plot_flexibility(comparison), comparison.summary()
    penalties = comparison.costs[comparison.data.design]
    expected = [(penalties[row.model].nml.value, row.g2 / 12) for row in table.itertuples()]
    np.testing.assert_allclose([line.get_xydata()[0] for line in ax.lines[:3]], expected)
    assert key(ax)[:3] == list(table.model.map(IN_PAPERS))
    by_aic = rb.plot_flexibility(comparison, "_u", criterion="aic")
    assert sorted(line.get_xdata()[0] for line in by_aic.lines[:3]) == pytest.approx([12, 14, 14])


def test_penalties(binary):
    result = rb.complexity(binary.design, ["2htm", "evsdt"], se=0.1, fia_se=0.05, jobs=1)
    ax, table = rb.plot_penalties(result), result.to_frame().sort_values("nml")
    np.testing.assert_allclose([line.get_xdata() for line in ax.lines], [table.nml, table.fia])
    assert names(ax.get_yticklabels()) == list(table.model.map(IN_PAPERS))


def test_each_criterion_lies_on_the_recovery_curve_and_the_optimum_at_its_top(recovery):
    ax, table = rb.plot_recovery(recovery), recovery.summary()
    cuts, overall = ax.lines[0].get_data()
    marked = np.array([line.get_xydata()[0] for line in ax.lines[3:]])
    np.testing.assert_allclose(marked, table[["penalty_difference", "rate"]])
    np.testing.assert_allclose(np.interp(marked[:, 0], cuts, overall), marked[:, 1], atol=0.01)
    assert overall.max() == pytest.approx(table.rate.iloc[-1])


def test_a_confusion_matrix_has_a_row_for_each_generator(recovery):
    ax = rb.plot_recovery(recovery, "bic")
    np.testing.assert_allclose(ax.collections[0].get_array(), recovery.confusion["bic"])
    cell = next(text for text in ax.texts if text.get_position() == (0, 1))
    assert cell.get_text() == f"{100 * recovery.confusion['bic'][1, 0]:.0f}"


def test_plan(plan, key):
    ax, curve = rb.plot_plan(plan), plan.to_frame().query("stage == 'curve'")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), curve[["trials", "rate"]])
    assert {"Budget: 400", "Target: 70%"} <= set(key(ax))


def test_mimicry_marks_the_cut_and_the_observation(mimicry):
    ax, row = rb.plot_mimicry(mimicry, "<b>"), mimicry.to_frame().iloc[1]
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([row.cut, row.delta_g2])
    for patch, sample in zip(ax.patches[::2], mimicry.simulated[1], strict=True):
        shares, edges, _ = patch.get_data()
        assert shares.sum() == pytest.approx(1)
        assert shares[5:].sum() == pytest.approx(np.mean(sample >= edges[5]))
    summed = rb.plot_mimicry(mimicry)
    assert summed.lines[1].get_xdata()[0] == pytest.approx(mimicry.observed.sum())
    assert summed.get_title() == "Summed over 2 people"


def test_bad_arguments_name_their_cause(comparison, recovery, fitted):
    for plot in (
        rb.plot_scores,
        rb.plot_flexibility,
        rb.plot_penalties,
        rb.plot_recovery,
        rb.plot_plan,
        rb.plot_mimicry,
    ):
        with pytest.raises(rb.RecmemError, match=r"needs the result of .* not a Fit"):
            plot(fitted)
    with pytest.raises(rb.RecmemError, match="no scores by 'evidence'"):
        rb.plot_scores(comparison, "evidence")
    with pytest.raises(rb.RecmemError, match="no rates for 'dic'"):
        rb.plot_recovery(recovery, "dic")
