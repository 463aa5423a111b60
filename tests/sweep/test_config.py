import math

import pytest

from recsweep import InputError
from recsweep.cli.app import main
from recsweep.cli.options import parse_assignments
from recsweep.sweep.config import file as config_file
from recsweep.tuning import plan_sweep

TOY = "toy_models:Toy"
MIXED = f"""
models:
  popularity:
  a: {{model: "{TOY}", search: {{noise: {{low: 1e-3, high: 10, log: true}}}}, trials: 6}}
  b:
    model: {TOY}
    grid: {{noise: [0, 1], categories: [1, 2]}}
    variants: {{off: {{noise: 7}}}}
"""


@pytest.fixture
def plan(tmp_path, demo):
    def make(text, **settings):
        (tmp_path / "sweep.yaml").write_text(text)
        return plan_sweep(tmp_path / "sweep.yaml", demo, settings=settings)

    return make


def get_values(plan, entry, key):
    (study,) = (study for study in plan.studies if study.name == entry)
    return [each.settings[key] for each in study.configurations]


def make_toy_config(entry):
    return f"models:\n  t: {{model: '{TOY}', {entry}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 3\nmodels: [ease]", "unknown key 'seed'. Did you mean 'seeds'"),
        ("models: [eaze]", "Unknown model 'eaze'. Did you mean 'ease'"),
        ("models: [ease]\nprotocol: {rankng: full}", "protocol: .* Did you mean 'ranking'"),
        ("models: [ease]\nobjective: ndgc@11", "objective: .* Did you mean 'ndcg'"),
        ("models: [ease]\nobjective: coverage@10", "objective: .* all lists together"),
        ("models: [ease]\nobjective: nowhere:metric", "Can't import nowhere:metric"),
        ("models: [ease]\ncallbacks: [pathlib:Path]", "not a subclass of ray.tune.Callback"),
        ("models: [ease]\ncallbacks: {'epoch_models:Notes': {pth: x}}", "can't make .*'pth'"),
        ("models: [ease]\nseeds: 0", "seeds: "),
        ("models: [ease]\nseeds: 2\nseeds: 3", "line 3: the key 'seeds' is given twice"),
        ("models:\n  ease:\n\tsettings: {}", "line 3"),
        ("user,item\n1,2\n", "goes after --data"),
        ("", "not a sweep's config"),
        ("seeds: 3", "models: Field required"),
        ("models: {ease: 3}", "models.ease: give keys"),
        (make_toy_config("serch: {noise: [1]}"), "models.t: .* Did you mean 'search'"),
        (make_toy_config("search: {nois: [1]}"), "Did you mean 'noise'"),
        (make_toy_config("search: {noise: 1}"), "search.noise: give a list"),
        (make_toy_config("search: {noise: [1, -1]}"), r"noise: .*\(got -1\)"),
        (make_toy_config("search: {noise: {low: 0, hihg: 1}}"), "Did you mean 'high'"),
        (make_toy_config("search: {noise: {low: 0, high: 1, log: true}}"), "low above 0"),
        (make_toy_config("search: {fault: {low: 0, high: 1}}"), "fault: .* valid string"),
        (make_toy_config("grid: {noise: []}"), "noise has no values"),
        (make_toy_config("grid: {noise: [1]}, settings: {noise: 2}"), "both swept and fixed"),
        (make_toy_config("variants: {v: {nois: 1}}"), "v: unknown key 'nois'"),
        (make_toy_config("variants: {t: {noise: 1}}"), "'t' is taken"),
        (
            make_toy_config("settings: {categories: 99999}"),
            "t can't run on demo .*categories is more",
        ),
        (make_toy_config("grid: {categories: [2, 99999]}"), r"t \(categories=99999\) can't run"),
        (make_toy_config("search: {categories: [88888, 99999]}"), "categories is more"),
        (make_toy_config("settings: {gigabytes: 1e6}"), "GB of memory"),
        (
            make_toy_config(f"grid: {{noise: {list(range(101))}, pause: {list(range(100))}}}"),
            "10,100 cells",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_config_gets_one_message_that_names_the_cause(plan, text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


def test_the_objective_joins_the_metrics(plan):
    config = plan("models: [ease]\nobjective: MRR", metrics="hr@20").config
    assert (config.objective, config.protocol.metrics) == ("mrr", ("hr@20", "mrr"))


def test_grids_and_variants_expand(plan):
    made = plan(MIXED)
    assert get_values(made, "b", "noise") == [0, 0, 1, 1]
    assert get_values(made, "off", "noise") == [7, 7]
    assert get_values(made, "off", "categories") == [1, 2]
    assert all(0.001 <= noise <= 10 for noise in get_values(made, "a", "noise")[1:])


def test_a_range_takes_the_type_of_its_setting(plan):
    made = plan(
        make_toy_config("search: {noise: {low: 0, high: 1}, categories: {low: 1, high: 1e2}}")
    )
    assert all(0 < noise < 1 for noise in get_values(made, "t", "noise")[1:])
    assert {type(count) for count in get_values(made, "t", "categories")} == {int}


def test_a_bare_setting_is_fixed_in_every_model_that_has_it(plan):
    made = plan(MIXED, noise=3)
    assert [get_values(made, entry, "noise") for entry in ("a", "b", "off")] == [
        [3],
        [3, 3],
        [7, 7],
    ]


def test_a_bare_setting_turns_no_model_into_another(plan):
    made = plan("models: [hrl, chrl, chrl-plus]", categories=8, joint_epochs=1)
    for key, expected in {"categories": [None, 8, None], "joint_epochs": [1, 1, None]}.items():
        assert [study.configurations[0].settings.get(key) for study in made.studies] == expected
    assert get_values(plan("models: [hrl]", categories=8), "hrl", "categories") == [8]


def test_set_reaches_any_key(plan):
    changes = {"a.search.noise.high": 0.002, "models.b.pause": 2, "b.categories": [5, 6, 7]}
    made = plan(MIXED, models="a,b,ease", ranking="sampled", trials=3, **changes)
    assert [study.name for study in made.studies] == ["a", "b", "off", "ease"]
    assert [noise <= 0.002 for noise in get_values(made, "a", "noise")] == [True] * 3
    assert get_values(made, "off", "categories") == [5, 6, 7]
    assert get_values(made, "off", "pause") == [2, 2, 2]
    assert made.config.protocol.ranking == "sampled"
    with pytest.raises(InputError, match="Did you mean 'noise'"):
        plan(MIXED, nois=1)


def test_set_changes_one_of_two_entries_that_share_an_anchor(plan):
    text = f"models:\n  a: &toy {{model: '{TOY}', settings: {{noise: 1}}}}\n  b: *toy"
    made = plan(text, **{"a.noise": 2})
    assert get_values(made, "a", "noise") + get_values(made, "b", "noise") == [2, 1]


def test_a_search_passes_over_values_that_do_not_fit(plan):
    made = plan(make_toy_config("search: {categories: [2, 99999, 4, 88888]}"))
    assert sorted(get_values(made, "t", "categories")) == [1, 2, 4]
    assert "categories is more" in made.get_notes()[0]


def test_a_shipped_config_leaves_out_what_does_not_fit_unless_the_user_set_it(
    plan, tmp_path, monkeypatch
):
    monkeypatch.setattr(config_file, "SHIPPED", tmp_path)
    text = (
        make_toy_config("settings: {gigabytes: 1e6}") + f"\n  u: {{model: '{TOY}'}}\n  popularity:"
    )
    made = plan(text, noise=1)
    assert [study.name for study in made.studies] == ["u", "popularity"]
    assert made.get_notes()[0].startswith("t is left out")
    for settings in ({"categories": 99999}, {"u.gigabytes": 1e6}, {"models": "t"}):
        with pytest.raises(InputError, match=r"can't run|Nothing"):
            plan(text, **settings)


@pytest.mark.parametrize("name", config_file.list_shipped_configs())
def test_every_shipped_config_plans_and_searches_its_baselines_as_hard_as_our_models(name, demo):
    budgets = {True: {}, False: {}}
    for study in plan_sweep(name, demo).studies:
        axes = study.entry.search.values()
        points = math.prod(len(axis) if isinstance(axis, list) else math.inf for axis in axes)
        if study.model.Config.model_fields:  # popularity has nothing to search
            baseline = study.model.baseline or study.entry.model == "blend"
            budgets[baseline][study.name] = min(study.budget, points)
    ours = max(budgets[False].values(), default=0)
    assert {name: budget for name, budget in budgets[True].items() if budget < ours} == {}


def test_a_search_starts_from_the_defaults_inside_or_outside_its_space(plan):
    for space, params in (("[3, 1, 2]", 1), ("[3, 4]", None), ("{low: 2, high: 9}", None)):
        made = plan(make_toy_config(f"settings: {{noise: 2}}, search: {{categories: {space}}}"))
        first, *others = made.studies[0].configurations
        assert (first.swept, first.settings["noise"]) == ({"categories": 1}, 2)
        assert first.params == {"categories": params}
        assert others and all(each.swept != first.swept for each in others)


@pytest.mark.parametrize("level", ["[{}]", "{{<<: [{}]}}"])
def test_nested_aliases_are_refused_before_they_expand(plan, level):
    levels = [f"k{n}: &a{n} " + level.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    for bomb in ("{k0: &a0 {x: 1}, " + ", ".join(levels) + "}", "&loop [*loop]"):
        with pytest.raises(InputError, match="aliases expand to more than"):
            plan(f"models: {bomb}")
        with pytest.raises(InputError, match="aliases expand to more than"):
            parse_assignments([f"models={bomb}"])


def test_a_dry_run_lists_the_trials_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(MIXED)
    with pytest.raises(SystemExit) as stop:
        main(["tune", "s.yaml", "--dry-run", "--seeds", "2"])
    printed = capsys.readouterr().out
    assert stop.value.code == 0
    assert "b (noise=1, categories=2): test, 2 seeds" in printed
    assert f"At most {2 + (6 + 1) * 2 + 4 * 2 + 2 * 2} trials" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]
