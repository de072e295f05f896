import codecs
from itertools import count
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab import ROOT
from labelm.config import addresses, load_bench, load_config, parse_stored_yaml, parse_yaml, to_yaml
from labelm.config.public import public_config
from labelm.config.schema import bench_schema, config_schema
from labelm.config.sweeps import parse_axes
from labelm.errors import InputError

IRIS = "task: {dataset: iris}\n"
REAL = """\
rf: {driver: scpi, resource: "TCPIP::127.0.0.1::5025::SOCKET", power_dbm: -5, max_power_dbm: 0}
input_filter: {driver: waveshaper-http, address: "127.0.0.1:8001"}
readout_filter: {driver: waveshaper-http, address: "127.0.0.1:8002"}
photodiodes: {driver: keysight-daq, resource: "TCPIP::127.0.0.1::5026::SOCKET", channels: [101, 102]}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, bench=None):
        if bench is not None:
            (tmp_path / "b.yaml").write_text(bench)
            text += "bench: b.yaml\n"
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "c.yaml", overrides)

    return load


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-6", 1e-6),
        ("16.9686e9", 16.9686e9),
        ("010", 10),
        ("5_000", 5000),
        ("no", "no"),
        ("1:30", "1:30"),
        ("−1e−3", -0.001),
        ("-.inf", -float("inf")),
        ("2024_01_02", "2024_01_02"),
    ],
)
def test_scalars_are_read_as_people_mean_them(text, value):
    assert parse_yaml(text, "") == value


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.one_of(
        st.text(max_size=8),
        st.floats(allow_nan=False),
        st.sampled_from(["1e3", "null", "no", "a\xa0−“", "−3", "“a”", "\xa0a\t"]),
    )
)
def test_what_labelm_writes_it_reads_back(value):
    assert parse_yaml(to_yaml({"key": value}), "") == {"key": value}


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + "name: µ\r\ntask:\r\n  dataset: iris\r\n".encode(),
        "name: µ\ntask: {dataset: iris}".encode("utf-16"),
        "name: µ # 20 °C\ntask: {dataset: iris}".encode("cp1252"),
        "---\nname: µ\ntask:\n\xa0\xa0dataset: iris\ntraining:\n  # ridge: 1\n".encode(),
        "name:\tµ\t# note\ntask:\n\tdataset: Iris\t\n".encode(),
    ],
)
def test_a_config_reads_alike_however_it_was_saved(load, content):
    assert load(content) == load("name: µ\n" + IRIS)


@pytest.mark.parametrize("name", ["run –1.csv", "a, “b”.csv", "a,\xa0b.csv"])
@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_files_name_is_taken_as_it_is_written(load, tmp_path, name, quote):
    (tmp_path / name).touch()
    assert load(f"task:\n  file: {quote}{name}{quote}\n").task.file.name == name


def test_pasted_minus_signs_and_quotes_mean_what_they_look_like(load):
    config = load("name: “a b”\ntask: {dataset: nlc, snr_db: −3}\nreadout: {modes: [Digital]}")
    assert (config.name, config.task.snr_db, config.readout.modes) == ("a b", -3, ("digital",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (IRIS + "encodng: {}", "c.yaml: encodng is not a known key. Did you mean encoding?"),
        (IRIS + "repeat: 2", "repeat is not a known key. Did you mean encoding.repeat?"),
        (IRIS + "seed: 1\nseed: 2", "c.yaml, line 3: the key seed is repeated from line 2"),
        (IRIS + "seed: true", "seed is True; it must be a whole number"),
        (IRIS + "encoding: {repeat: 0}", "encoding.repeat is 0; it must be greater than or equal to 1"),
        (IRIS + "training: {ridge: '0,5'}", "training.ridge is '0,5'; it must be 'auto', or a number"),
        (IRIS + "training: {ridge: .nan}", "a finite number"),
        (IRIS + "training: {rule: 'a:Rule', ridge: 0}", "training.ridge is 0, but training.rule is your own"),
        (IRIS + "bench: none.yaml", "none.yaml, which is not there"),
        (IRIS + "bench:", "bench is empty"),
        ("task: {file: none.csv}", "task.file names"),
        ("task: {dataset: iris, file: a.csv}", "task.file is not used with dataset: iris"),
        ('task: {file: "C:\\Users\\a.csv"}', "single quotes"),
        ("name: a", "task is missing"),
        ("task:\n\tdataset: iris\n  rows: 60", "indented with tabs"),
        ("", "holds no `key: value` lines"),
        ("a: " + "[" * 50_000, "nested deeper"),
        ("a: &a [*a]", "more than the limit"),
        (
            "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n},' * 9}]\n" for n in range(9)).replace("*k0", "1"),
            "more than the limit",
        ),
        ("#" * 1_000_001, "larger than"),
        ("task: {rows: 20}", "task.dataset is missing"),
        ("task: {dataset: iris, features: []}", "task.features is empty"),
        ("task: {dataset: iris, inputs: 2}", "task.inputs is for dataset: capacity"),
        ("task: {dataset: iris, newest_first: true}", "task.newest_first is for a series"),
        (IRIS + "readout: {modes: []}", "readout.modes is []; it must be a list of at least 1"),
        (IRIS + "bench: {model: {gains: [1, 1, 1, 1, 1]}}", "a list of at most 4"),
        (IRIS + "name: \x01", "c.yaml: not YAML text"),
    ],
    ids=count(),
)
def test_a_bad_config_names_the_key_and_the_mend(load, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("power_dbm: -5", "power_dbm: 12", "b.yaml: rf.power_dbm is 12, above rf.max_power_dbm (0)"),
        (", max_power_dbm: 0", "", "rf.max_power_dbm is required"),
        ("power_dbm: -5,", "", "rf.power_dbm is required"),
        ("power_dbm: -5,", "power_dbm: -5, frequency_ghz: 16.9686e9,", "rf.frequency_ghz is 16968600000.0"),
        ('{driver: waveshaper-http, address: "127.0.0.1:8001"}', "{}", "a bench cannot mix them"),
        ("8002", "8001", "has the input filter's address"),
        ("address", "adress", "input_filter.adress is not a known key. Did you mean address?"),
        ("scpi", "skpi", "rf.driver is 'skpi'; it must be scpi, manual"),
        ("[101, 102]", "[101, 102, 103]", "names 3 photodiodes"),
        ('8002"', '8002", ports: [1, 1]', "readout_filter.ports names a port twice"),
        ("rf:", "instruments: {a: {driver: 'a:A', set_at_start: {_b: 1}}}\nrf:", "a.set_at_start has '_b'"),
        ("rf:", "laser_power_dbm: 17\nrf:", "above input_filter.max_input_dbm (13)"),
    ],
)
def test_a_bad_bench_is_refused(load, old, new, message):
    with pytest.raises(InputError) as error:
        load(IRIS, bench=REAL.replace(old, new))
    assert message in str(error.value)


def test_set_reaches_into_the_bench_file_and_is_held_to_its_limit(load):
    assert load(IRIS, "bench.rf.power_dbm=-7", "model.m1=6", bench=REAL).bench.rf.power_dbm == -7
    with pytest.raises(InputError, match=r"--set: bench\.rf\.power_dbm is 1, above"):
        load(IRIS, "rf.power_dbm=1", bench=REAL)


def test_a_path_starts_from_the_file_that_names_it(load, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a.csv").touch()
    assert load(r"task: {file: data\a.csv}").task.file == (tmp_path / "data" / "a.csv").resolve()


def test_the_example_bench_runs_nothing_until_it_is_filled_in():
    with pytest.raises(InputError) as refusal:
        load_bench(ROOT / "configs" / "bench.yaml")
    blank = parse_yaml((ROOT / "configs" / "bench.yaml").read_text("utf-8"), "")
    blocks = {role: block for role, block in blank.items() if isinstance(block, dict)}
    empty = [f"{role}.{key}" for role, block in blocks.items() for key in block if block[key] is None]
    assert len(empty) == len(str(refusal.value).splitlines()) == 6
    assert all(f"{key} is empty" in str(refusal.value) for key in empty)


def test_the_schemas_take_good_files_and_flag_bad_ones():
    configs = jsonschema.Draft202012Validator(config_schema())
    benches = jsonschema.Draft202012Validator(bench_schema())
    configs.check_schema(configs.schema)  # which holds the bench's
    for path in set((ROOT / "configs").glob("*.yaml")) - {ROOT / "configs" / "bench.yaml"}:
        configs.validate(parse_yaml(path.read_text("utf-8"), "") | {"bench": "b.yaml"})
    configs.validate({"task": {"dataset": "iris"}, "bench": parse_yaml(REAL, "")})
    benches.validate(parse_yaml(REAL, ""))
    for bad in (REAL.replace("address", "adress"), REAL + "laser_thz: 1550"):
        assert not benches.is_valid(parse_yaml(bad, ""))


def test_over_takes_lists_and_ranges():
    axes = parse_axes(["a=1,2.5,null", "b=1:3:3", "c=0:1:3", "d=[1,2],[2,1]"], 100)
    assert axes == {"a": [1, 2.5, None], "b": [1, 2, 3], "c": [0, 0.5, 1], "d": [[1, 2], [2, 1]]}
    with pytest.raises(InputError, match="100 points"):
        parse_axes(["a=1:2:999999999999"], 100)


@pytest.mark.parametrize("given", [Path("vendor/SN1.wsconfig"), "$VENDOR/SN1.wsconfig"], ids=str)
def test_a_drivers_path_is_made_absolute_and_may_name_a_variable(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VENDOR", "vendor")
    (tmp_path / "b.yaml").write_text(REAL)
    usb = {"input_filter": {"driver": "waveshaper-usb", "wsconfig": given}}
    options = load_bench(tmp_path / "b.yaml", usb).bench.input_filter.options
    assert options["wsconfig"] == str(tmp_path.resolve() / "vendor" / "SN1.wsconfig")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["seed"], "--over seed: write it as KEY="),
        (["model.m1=1,2", "bench.model.m1=3"], "bench.model.m1: is given twice"),
        (["seed=1:5"], "FROM:TO:POINTS"),
        (["seed=1:5:1"], "at least 2 points"),
        (["seed=1:inf:3"], "seed=1:inf:3"),
    ],
)
def test_a_bad_sweep_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        parse_axes(texts, 100)


def test_a_stored_path_that_is_not_unicode_is_read_back():
    document = {"file": "caf\udce9.csv"}
    assert parse_stored_yaml(to_yaml(document), "") == document


def test_a_daq_is_known_by_its_channels(load):
    daq = REAL.partition("photodiodes")[0] + "photodiodes: {driver: nidaqmx, channels: [Dev1/ai0, Dev1/ai1]}"
    assert addresses(load(IRIS, bench=daq).bench, "photodiodes") == {"dev1/ai0", "dev1/ai1"}


def test_two_tables_of_one_name_stay_apart_without_their_folders(load, tmp_path):
    for folder in ("train", "test"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.csv").touch()
    task = public_config(load("task: {file: train/a.csv, test_file: test/a.csv}"))["task"]
    assert (task["file"], task["test_file"]) == ("a.csv", "test-a.csv")
