import importlib
import sys

HEAD = (
    "from recsweep.core.compiled import compile_kernel as jit\n{}\n@jit\ndef {}():\n    return {}\n"
)


def test_an_edit_reaches_cached_kernels_in_other_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name, callee in (("outer", "middle"), ("middle", "inner")):
        source = HEAD.format(f"from k_{callee} import {callee}", name, f"{callee}()")
        (tmp_path / f"k_{name}.py").write_text(source)

    def run(answer):
        (tmp_path / "k_inner.py").write_text(HEAD.format("", "inner", answer))
        importlib.invalidate_caches()
        outer = importlib.import_module("k_outer").outer
        result = outer(), bool(outer.stats.cache_hits)
        for name in ("outer", "middle", "inner"):
            del sys.modules[f"k_{name}"]
        return result

    assert [run(1), run(1), run(22)] == [(1, False), (1, True), (22, False)]


def test_kernels_work_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # A file in a directory's place stops root too.
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "k_read_only.py").write_text(HEAD.format("", "answer", 42))
    answer = importlib.import_module("k_read_only").answer
    assert (answer(), answer.stats.cache_path) == (42, None)
