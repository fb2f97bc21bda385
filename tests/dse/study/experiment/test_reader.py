import random
from pathlib import Path

import jsonschema
import pytest

from codegen.kernels import RETIRED_VARIANTS
from dse.errors import InputError
from dse.models import zoo
from dse.study.experiment import bundled_experiments, dump_experiment, json_schema, load_experiment
from dse.updates import parse_updates
from dse_base.yaml_file import YamlError, read_yaml

FULL = """\
model: models/my modèle.tflite
board: nucleo-l4r5zi
clock: 80MHz
toolchain: {path: tools/gcc, cflags: -flto -DNAME='a b'}
inputs: photos
calibration: {data: [a.npy, b.npy], mean: 0.5, resize: crop}
input: {delivery: rows, type: uint8}
objectives: [sram, latency, flash]
limits: {sram: 48k, flash: 1M, latency: 90ms}
search: {trials: 40, time: 8h, seed: 3, sampler: tpe}
space:
  n_patches: [1, 2, 3, 4]
  split_index: 5
  inplace: [true, false]
  kernels: portable
  streams: [none, [[2, 4], [5, 8]]]
  opt_level: [O2, Os]
confirm: farm.yaml
"""


def load(tmp_path, text, *options):
    (tmp_path / "e.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_experiment(tmp_path / "e.yaml", parse_updates(options))


def test_every_key(tmp_path):
    experiment = load(tmp_path, FULL)
    assert experiment.model == (str(tmp_path / "models/my modèle.tflite"),)
    assert experiment.clock == (80_000_000,)
    assert experiment.toolchain.cflags == ("-flto", "-DNAME=a b")
    assert experiment.inputs.data == (tmp_path / "photos",)
    assert experiment.calibration.images.mean == (0.5,)
    assert experiment.objectives == ("latency", "sram", "flash")
    assert {key: limit for key, limit in experiment.limits if limit} == {
        "sram": 49152,
        "flash": 1 << 20,
        "latency": 0.09,
    }
    assert experiment.search.time == 8 * 3600
    assert experiment.space.split_index == (5,)
    assert experiment.space.streams == ("none", ((2, 4), (5, 8)))
    assert experiment.confirm.farm == tmp_path / "farm.yaml"


def test_the_resolved_experiment_reads_back(tmp_path):
    experiment = load(tmp_path, FULL, "space.kernels={3: portable}", "space.inplace={4: no}")
    assert load(tmp_path, dump_experiment(experiment)) == experiment


def test_defaults(tmp_path):
    experiment = load(tmp_path, "model: zoo:mcunet-vww1\nspace:\nlimits:\nfarm:\n")
    assert (experiment.search.trial_budget, experiment.search.sampler) == (40, "guided")
    assert (experiment.space.n_patches, experiment.space.opt_level) == (None, ("O2",))
    assert load(tmp_path, "model: m\nsearch: {time: 1h}").search.trial_budget is None


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("48k", "48 KB"),
        ("48k", "'49152'"),
        ("trials: 40", 'trials: "40"'),
        ("split_index: 5", "split_index: '5'"),
        ("[true, false]", "[yes, 'no']"),
        ("tpe", "TPE"),
        ("delivery: rows", "delivery: Rows"),
        ("[O2, Os]", "[-O2, os, O2]"),
        ("nucleo-l4r5zi", "NUCLEO-L4R5ZI"),
        ("models/my", "models\\my"),
        ("portable", "[Portable]"),
    ],
)
def test_spellings_give_the_same_experiment(tmp_path, clean, typed):
    saved = FULL.replace(clean, typed).replace("\n", "\r\n").encode("utf-16")
    assert load(tmp_path, saved) == load(tmp_path, FULL)


def test_an_empty_input_option_is_its_default(tmp_path):
    assert load(tmp_path, "model: m\ninput:\n  delivery:\n").input.delivery == "whole"


def test_a_retired_variant_means_its_successor(tmp_path, monkeypatch):
    monkeypatch.setitem(RETIRED_VARIANTS, "bygone", "portable")
    assert load(tmp_path, FULL, "space.kernels={3: bygone}").space.kernels == ({3: "portable"},)


def test_runs_of_layers_are_one_value(tmp_path):
    assert load(tmp_path, FULL, "space.streams=[[2, 4]]").space.streams == (((2, 4),),)


def test_updates_are_relative_to_the_working_folder(tmp_path):
    options = ("model=a #1: b.tflite", "inputs.resize=crop", "search.trials=3", "limits.sram=null")
    experiment = load(tmp_path, FULL, *options, "space.kernels.3=portable")
    assert experiment.model == (str(Path.cwd() / "a #1: b.tflite"),)
    assert (experiment.inputs.data, experiment.inputs.resize) == ((tmp_path / "photos",), "crop")
    assert (experiment.search.trials, experiment.search.seed) == (3, 3)
    assert experiment.limits.sram is None
    assert experiment.space.kernels == ({3: "portable"},)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: m", "e.yaml: modle is not a key. Did you mean model?"),
        ("board: virtual-m4", "model is missing"),
        ("model: m\ntrials: 4", "Write trials under `search:`"),
        ("model: m\nspace: {n_patchs: }", "Did you mean space.n_patches?"),
        ("model: m\nsearch: {trials: 0}", "search.trials cannot be 0: give 1 or more"),
        ("model: m\nsearch: {trials: yes}", "search.trials: true is not a number"),
        ("model: m\nsearch: {trials: 2.5}", "search.trials cannot be 2.5: give a whole number"),
        ("model: m\nsearch: {sampler: bayes}", "give guided, tpe, nsga2, random or grid"),
        ("model: m\nsearch: 40", "search cannot be 40: give a mapping with the keys trials,"),
        ("model: m\nspace: {n_patches: [1, 0]}", "space.n_patches: cannot be 0"),
        ("model: m\nspace: {n_patches: []}", "space.n_patches: the list is empty"),
        ("model: m\nspace: {streams: [2, 4]}", r"space.streams.*\[\[2, 4\], \[5, 8\]\]"),
        ("model: m\nlimits: {latency: 90}", "limits.latency: 90 is not a time"),
        ("model: m\ninput: {delivery: columns}", "input.delivery cannot be 'columns'"),
        ("model: m\nobjectives: [latency]", "objectives: give"),
        ("model: m\nfarm: a\nconfirm: b", "keep one"),
        ("format: 2\nnovelty: 1", "has format 2.*upgrade dse"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_bad_update_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(
        InputError, match=r"^-u: search.trails is not a key. Did you mean search.tr"
    ):
        load(tmp_path, FULL, "search.trails=3")
    with pytest.raises(InputError, match="write KEY=VALUE"):
        load(tmp_path, FULL, "search.trials")


def test_a_file_here_wins_over_a_bundled_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_experiment("vww.yaml").model == ("zoo:mcunet-vww1",)
    with pytest.raises(YamlError, match="does not exist"):
        load_experiment("./vww.yaml")
    with pytest.raises(InputError, match=r"no bundled experiment.*vww\.yaml"):
        load_experiment("vw.yaml")
    with pytest.raises(InputError, match=r"-u model=m\.tflite"):
        load_experiment("m.tflite")
    Path("vww.yaml").write_text("model: mine.tflite")
    assert load_experiment("vww.yaml").model == (str(tmp_path / "mine.tflite"),)


def test_every_zoo_model_has_an_experiment():
    models = {load_experiment(name).model[0] for name in bundled_experiments()}
    assert models == {f"zoo:{name}" for name in zoo.names()}


def test_the_json_schema_agrees_with_the_reader(tmp_path):
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(json_schema())
    load(tmp_path, FULL)
    for path in [tmp_path / "e.yaml", *bundled_experiments().values()]:
        validator.validate(read_yaml(path))
    for wrong in ({"modle": "m"}, {"space": {"opt_level": "O1"}}, {"search": {"trials": 0}}):
        assert not validator.is_valid({"model": "m"} | wrong)


FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\t\n\r !\"#%&'*,-.09:<>?@[\\]`{|}~\xff"),
    *(b"null", b"yes", b"-1", b"1e999", b"9" * 5000, b"[]", b"{}", b"[[]]", b"{1: 2}", b"~nobody"),
    *(b"&a ", b"*a", b"!!binary ", b"<<: ", b'"\\0"', b'"\\ud800"', "²".encode(), b"---\n", b"? "),
]


def test_mutated_files_are_read_or_refused(tmp_path):
    rng, read = random.Random(0), 0
    for _ in range(400):
        data = bytearray(FULL.encode())
        for _ in range(rng.randint(1, 3)):
            if rng.random() < 0.6:  # replace a value
                start = rng.choice([i for i, byte in enumerate(data) if byte == ord(":")]) + 2
                end = next((i for i in range(start, len(data)) if data[i] in b",}\n"), len(data))
            else:
                start = rng.randrange(len(data))
                end = start + rng.randrange(6)
            data[start:end] = rng.choice(FRAGMENTS)
        try:
            experiment = load(tmp_path, bytes(data))
        except (InputError, YamlError) as error:
            assert "e.yaml" in str(error)
        else:
            read += 1
            assert (
                load(tmp_path, dump_experiment(experiment)).model_dump() == experiment.model_dump()
            )
    assert 10 < read < 300
