import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jaxts
from jaxts.runner import compilation, program_cache
from jaxts.runner.compilation import compiled
from jaxts.runner.threads import threads
from jaxts.scores import transfer
from jaxts.scores.confidence import snd
from jaxts.scores.information import mutual_information
from tests.samples import TINY, TINY_TABLE, blobs, compilations, metrics, shifted_bars

ROWS = np.random.default_rng(0).normal(size=(50, 3)).astype("f")
ARRAYS = ROWS, ROWS, np.eye(3, dtype="f")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "programs"


def as_a_new_process(function, *arguments, **options):
    """The result, and how many programs had to be compiled for it."""
    compilation._slots.cache_clear()
    jax.clear_caches()
    with program_cache.writing(), compilations() as names:
        return jax.device_get(compiled(function, **options)(*arguments)), len(names)


def test_a_program_that_calls_faiss_comes_back_and_serves_other_values(programs):
    assert as_a_new_process(transfer.score, *ARRAYS)[1] == 1
    other = ROWS**3, *ARRAYS[1:]
    result, count = as_a_new_process(transfer.score, *other)
    assert count == 0
    np.testing.assert_allclose(result, jaxts.score(*other, neighbors="xla"), atol=1e-5)


def test_a_process_that_has_compiled_nothing_can_call_lapack_and_faiss(programs):
    code = """if True:
        import numpy as np
        from jaxts import score, validators
        from jaxts.runner import compilation, program_cache
        rows = np.random.default_rng(0).normal(size=(50, 3)).astype("f")
        with program_cache.writing():
            print(compilation.compiled(validators.bnm)(rows))
            print(compilation.compiled(score)(rows, rows, rows[:3]).value)
    """
    first = subprocess.check_output([sys.executable, "-c", code])
    files = {path: path.stat().st_ino for path in programs.iterdir()}
    assert subprocess.check_output([sys.executable, "-c", code]) == first
    assert {path: path.stat().st_ino for path in programs.iterdir()} == files
    assert len(files) == 2


def test_a_program_that_came_from_the_cache_of_jax_still_runs_later(programs, tmp_path):
    code = """if True:
        import jax, numpy as np
        from jaxts.runner import compilation, program_cache
        from jaxts.scores.confidence import entropy
        # The second has another name here, but is the same program to JAX.
        for tuning in ({}, {"overlap": True}, {"overlap": True}):
            compilation._slots.cache_clear()
            with program_cache.writing():
                print(compilation.compiled(entropy, **tuning)(np.zeros((5, 3), "f")))
    """
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert [*map(float, output.split())] == pytest.approx([np.log(3)] * 3)
    assert len(list(programs.iterdir())) == 1


def test_whatever_decides_a_program_gives_it_another_entry(programs, monkeypatch):
    def compiles(function=mutual_information, rows=ROWS, **options):
        return as_a_new_process(function, rows, **options)[1] == 1

    assert compiles()
    assert not compiles()
    assert compiles(snd)
    assert compiles(rows=ROWS[1:])
    assert compiles(rows=ROWS.astype("f2"))
    assert compiles(brief=True)
    with jax.default_matmul_precision("highest"):
        assert compiles()
    with jax.threefry_partitionable(False):
        assert compiles()
    monkeypatch.setattr(program_cache, "_SOURCE_DIGEST", "edited")
    assert compiles()


def test_a_users_code_is_never_kept(programs):
    as_a_new_process(lambda x: x + 1, ROWS)
    as_a_new_process(mutual_information, ROWS, code="their method")
    assert not programs.exists()


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:99] + b[::-1]])
def test_a_damaged_entry_is_made_again(programs, damage):
    expected, _ = as_a_new_process(mutual_information, ROWS)
    (path,) = programs.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert as_a_new_process(mutual_information, ROWS) == (expected, 1)
    assert as_a_new_process(mutual_information, ROWS) == (expected, 0)


def test_a_folder_that_others_may_write_is_not_read(programs):
    as_a_new_process(mutual_information, ROWS)
    programs.chmod(0o777)
    assert as_a_new_process(mutual_information, ROWS)[1] == 1


def test_a_cache_that_cannot_be_written_stops_no_run(programs, tmp_path):
    programs.parent.write_text("a file in the folder's place")
    options = TINY | {"steps": 4, "eval_every": 4, "method": "adabn"}
    del options["vat_radius"]
    assert (
        jaxts.fit(*shifted_bars(), out=tmp_path / "run", progress=False, **options).last_step == 4
    )


def test_the_longest_unused_go_once_the_limit_is_passed(programs, monkeypatch):
    paths = []
    for count in (10, 11, 12):
        as_a_new_process(mutual_information, ROWS[:count])
        paths += set(programs.iterdir()) - set(paths)
        os.utime(paths[-1], (count, count))
    as_a_new_process(mutual_information, ROWS[:10])
    monkeypatch.setattr(program_cache, "LIMIT_BYTES", 3.5 * paths[0].stat().st_size)
    as_a_new_process(mutual_information, ROWS[:13])
    assert [path.exists() for path in paths] == [True, False, True]


def test_a_search_on_other_rows_of_like_size_trains_with_the_same_programs(programs, tmp_path):
    def search(name, source_rows, target_rows):
        compilation._slots.cache_clear()
        data = blobs(source_rows, 0), blobs(target_rows, 1, 1)
        with compilations() as names:
            jaxts.adapt(*data, trials=5, out=tmp_path / name, progress=False, **TINY_TABLE)
        return names

    assert search("first", 120, 90).count("jit(train_steps)") == 2  # one serves both RCA trials
    assert set(search("second", 141, 75)) <= {"jit(_validate)"}


@pytest.mark.extended
def test_a_scout_is_trained_once_for_the_same_data_and_settings(programs, tmp_path, capsys):
    def scouts(name, data, **settings):
        options = TINY | {"target_balance": "estimated", "steps": 20, "eval_every": 10} | settings
        jaxts.fit(*data, out=tmp_path / name, **options)
        return "Training a scout" in capsys.readouterr().err

    source, target = shifted_bars()
    assert scouts("first", (source, target))
    assert not scouts("again", (source, target))
    first, again = ([m["loss_total"] for m in metrics(tmp_path / n)] for n in ("first", "again"))
    assert first == again
    assert not scouts("other method", (source, target), entropy=0.1)
    assert scouts("other seed", (source, target), seed=1)
    assert scouts("other target", (source, target[0][::-1]))
    assert scouts("other labels", ((source[0], source[1][::-1]), target))


def test_one_threads_run_lets_no_other_thread_write(programs):
    compilation._slots.cache_clear()
    with program_cache.writing():
        with ThreadPoolExecutor(1) as other:
            other.submit(compiled(mutual_information), ROWS).result()
        assert not programs.exists()
        with threads(1) as own:
            own.submit(compiled(snd), ROWS).result()
    assert len(list(programs.iterdir())) == 1
