import pytest
from support import ROOT

from depthprobe import DepthprobeError, params
from depthprobe.machine import Machine
from depthprobe.pipeline.jobs import record_jobs
from depthprobe.pipeline.parts import chosen_jobs, only
from depthprobe.settings import ChartSettings, PathwaySettings
from depthprobe.store import storage

TEXT = (ROOT / "params.yaml").read_text()


def load(folder, text, encoding="utf-8"):
    (folder / "params.yaml").write_bytes(text.encode(encoding))
    return params.load(folder / "params.yaml")


def test_run_has_the_pipelines_defaults(tmp_path):
    loaded = load(tmp_path, TEXT)
    assert (
        loaded.model_dump(include=set(PathwaySettings.model_fields))
        == PathwaySettings().model_dump()
    )
    assert loaded.charts == ChartSettings(dpi=150)  # only the charts in git need to be small


def test_a_windows_editors_file_is_the_same(tmp_path):
    assert load(tmp_path, TEXT.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, TEXT)
    assert load(tmp_path, TEXT.replace("c: auto", "c: 1e-3")).probes.c == 0.001
    with pytest.raises(DepthprobeError, match="not UTF-8"):
        load(tmp_path, TEXT, "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  folds: 5", "  fold: 5", r"probes: unknown parameter 'fold' \(did you mean 'folds'"),
        ("  folds: 5", "  folds: five", "probes.folds: .* integer, got 'five'"),
        ("  folds: 5", "  folds: 5\n  folds: 6", r"line \d+: bad YAML: .*duplicate key"),
        ("  folds: 5", "\tfolds: 5", r"line \d+: bad YAML"),
        ("site: mlp", "site: MLP", "activations.site: .*'attention' or 'residual'"),
        *(("c: auto", f"c: {bad}", "^[^\n]*probes.c: give auto") for bad in (".nan", "true", "0")),
        ("placebos: 20", "placebos: 5", "controls.placebos: .* 20"),
        ("samples: 200", "samples: {smollm2-135m: 200}", "no number for 'smollm2-360m'"),
        ("samples: 200", "samples: {smollm2-135m: 7}", "^[^\n]*samples.smollm2-135m: [^\n]*$"),
        ("samples: 200", "samples: 201", "^[^\n]*profiles.quick.samples: .* multiple of 2[^\n]*$"),
        ("[city_country, city_state]", "[city_country, nope]", "'nope' is not a key of `datasets`"),
        ("[city_country, city_state]", "[nq, nq]", "'nq' is there twice"),
        ("[smollm2-135m, ", "[smollm2-135m-looped, ", "only the safety sweep"),
        ("  smollm2-1_7b-base:", "  a;b:", "a key takes letters"),
        ("seed: 0", "seed: *zero", "undefined alias"),
        ("seed: 0", "seed: 0\nprofile: study", "delete `anchors:` and `profile:`"),
        ("rate: 0.05", "rate: 5", "claims.false_discovery_rate: .* less than 1"),
        ("seed: 0", f"seed: {'[' * 5000}", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_parameter_is_named(tmp_path, old, new, message):
    with pytest.raises(DepthprobeError, match=message):
        load(tmp_path, TEXT.replace(old, new, 1))


def with_quick(text):
    return TEXT.replace("  quick:\n", f"  quick:\n    {text}\n")


def test_a_profile_overrides_a_section_key_by_key(tmp_path):
    text = with_quick("probes: {c: 0.5}\n    precision: float32\n    charts: {dpi: 90}")
    loaded = load(tmp_path, text.replace("  folds: 5", "  folds: 4", 1))
    found = {name: loaded.of(name) for name in loaded.profiles}
    assert {n: (p.probes.c, p.probes.folds, p.precision) for n, p in found.items()} == {
        "quick": (0.5, 4, "float32"),
        "study": ("auto", 5, "portable"),
        "scale": ("auto", 5, "portable"),
        "paper": ("auto", 4, "portable"),
        "known": ("auto", 5, "portable"),
    }
    assert [own.charts.dpi for own in found.values()] == [90, 150, 150, 150, 150]
    assert found["paper"].profile.machine().device == "cuda"


def test_a_profile_overrides_a_model_or_a_judge(tmp_path):
    text = with_quick("judges: {smollm2-135m: {sees_reasoning: true}}").replace(
        "[smollm2-135m, smollm2-360m]", "{smollm2-135m: null, smollm2-360m: {revision: main}}"
    )
    loaded = load(tmp_path, text)
    quick = loaded.of("quick")
    assert quick.profile.models == ["smollm2-135m", "smollm2-360m"]
    assert quick.judges["smollm2-135m"].sees_reasoning
    assert quick.models["smollm2-360m"].revision == "main"
    assert loaded.of("study").models == loaded.models


def test_each_model_may_have_its_own_number_of_samples(tmp_path):
    def sizes(written):
        jobs = record_jobs(load(tmp_path, TEXT.replace("samples: 200", written, 1)).of("quick"))
        return [job.stage.samples for job in jobs if job.kind == "answers"]

    assert sizes("samples: 40") == [40] * 4
    assert sizes("samples: {smollm2-360m: 20, smollm2-135m: 60}") == [60, 60, 20, 20]


def test_one_pair_of_a_profile_can_be_chosen(tmp_path):
    quick = load(tmp_path, TEXT).of("quick")
    chosen = chosen_jobs(only(quick, part := "smollm2-360m/city_state"), part)
    assert {job.key.name for job in chosen} == {"city_state", "smollm2-360m/city_state"}
    with pytest.raises(DepthprobeError, match="Choose smollm2, looped, smollm2-135m/city_country"):
        only(quick, "smollm2-360m/nq")


def test_the_study_has_its_own_value_of_every_setting(tmp_path):
    loaded = load(tmp_path, TEXT)
    study = loaded.of("study")
    behind_records = PathwaySettings.model_fields.keys() - {"claims"}
    assert study.profile.overrides == study.model_dump(include=behind_records)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("probe: {c: 2}", "unknown parameter 'probe' .did you mean 'probes'"),
        ("probes: {fold: 2}", "profiles.quick.probes: unknown parameter 'fold'"),
        ("precision: half", "profiles.quick.precision: .*got 'half'"),
        ("probes: 3", "profiles.quick.probes: .*got 3"),
    ],
)
def test_a_bad_override_is_named(tmp_path, line, message):
    with pytest.raises(DepthprobeError, match=message):
        load(tmp_path, with_quick(line))


def test_a_bad_machine_setting_is_named(monkeypatch):
    monkeypatch.setenv("DEPTHPROBE_THREADS", "many")
    with pytest.raises(DepthprobeError, match="DEPTHPROBE_THREADS=many"):
        Machine.from_environment()


def test_a_later_format_is_refused_and_a_minus_zero_is_not_written(tmp_path):
    (tmp_path / "file").write_text('{"format": 3}')
    with pytest.raises(DepthprobeError, match="has format 3"):
        storage.read_json(tmp_path / "file")
    storage.write_table(tmp_path / "file", ["value"], [{"value": -1e-9}])
    assert (tmp_path / "file").read_bytes() == b"value\n0.0000\n"
