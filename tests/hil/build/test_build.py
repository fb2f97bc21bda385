"""The compiler, its flags, and the cache of object files."""

import os
import shutil
from dataclasses import replace

import pytest

import boards
import hil
from hil.build.firmware import build, firmware_fingerprint
from hil.build.object_cache import ObjectCache
from hil.errors import BuildFault
from hil.farm.hosts.on_ray import _matching_compiler
from tests.hil.toy_model import assert_exact, spin, target, toy_job


def test_only_what_changed_is_compiled(tmp_path):
    objects, first, job = ObjectCache(tmp_path), target(), toy_job()
    cold, warm = (build(first, job, objects=objects) for _ in range(2))
    assert (cold.compiled_files, warm.compiled_files) == (13, 0)
    assert (warm.elf, warm.build_id) == (cold.elf, cold.build_id)

    other_version = hil.BuildTarget(first.board, replace(first.toolchain, version="99"))
    header = replace(job, files=job.files | {"model_traced.h": job.files["model_traced.h"] + "\n"})
    builds = [
        build(first, toy_job(spin(1)), objects=objects),
        build(first, header, objects=objects),
        build(first, toy_job(opt_level="Os"), objects=objects),
        build(other_version, job, objects=objects),
    ]
    assert [image.compiled_files for image in builds] == [1, 2, 4, 13]
    assert len({image.build_id for image in [cold, *builds]}) == 5


def test_the_cache_keeps_to_its_cap_and_drops_the_least_used(tmp_path):
    objects, source = ObjectCache(tmp_path / "cache", max_bytes=256 * 3000), tmp_path / "object"
    source.write_bytes(bytes(1000))
    for age, key in enumerate(["aa1", "aa2", "aa3", "aa4"]):
        objects.store(key, source)
        os.utime(tmp_path / "cache/aa" / key[2:], (age, age))
    assert objects.fetch("aa1", tmp_path / "copy")
    objects.trim()
    assert sorted(path.name for path in (tmp_path / "cache/aa").iterdir()) == ["1", "3", "4"]


def test_an_unusable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert build(target(), toy_job(), objects=ObjectCache(tmp_path / "file")).compiled_files == 13


def test_an_image_that_does_not_fit_says_by_how_much():
    job = toy_job("static volatile char big[700 * 1024]; big[0] = 1;")
    with pytest.raises(BuildFault, match=r"overflows the SRAM of nucleo-l4r5zi by 6\d,\d{3} bytes"):
        build(target(), job)


@pytest.mark.slow
def test_the_users_flags_reach_the_model_and_spare_the_firmware(renode):
    flags = ["-DEXTRA=50", "-flto", "-mfloat-abi=softfp", "-std=c11", "-Wall", "-Werror"]
    own = hil.BuildTarget(renode.target.board, hil.Toolchain.find(cflags=flags), 80_000_000)
    job = toy_job(spin("EXTRA"))
    measurement = renode.run(job, own)
    assert_exact(job, measurement)
    assert measurement.cycles > 2480 + 300
    assert measurement.latency_ms == measurement.cycles / 80_000


def test_a_compiler_is_found_by_its_root_its_folder_or_itself(tmp_path):
    usual = target().toolchain
    (tmp_path / "bin").mkdir()
    (link := tmp_path / "bin/arm-none-eabi-gcc").symlink_to(usual.path)
    for path in (tmp_path, tmp_path / "bin", link):
        assert hil.Toolchain.find(path) == replace(usual, path=str(link))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "/no/such/folder"}, "There is no arm-none-eabi-gcc at /no/such/folder"),
        ({"path": shutil.which("true")}, "is not GCC for arm-none-eabi"),
        ({"cflags": ["-O3"]}, "would hide the knob opt_level"),
        ({"cflags": ["-fnonsense"]}, r"Correct toolchain\.cflags: .*-fnonsense"),
    ],
)
def test_a_wrong_compiler_or_flag_is_named(options, message):
    target()
    with pytest.raises(hil.HilError, match=message):
        hil.Toolchain.find(**options)


def test_flags_that_break_the_firmware_are_not_blamed_on_a_trial():
    own = hil.BuildTarget(boards.load("virtual-m4"), replace(target().toolchain, cflags=("-marm",)))
    with pytest.raises(hil.HilError, match=r"Check toolchain\.cflags"):
        hil.run_job(own, toy_job())


def test_a_node_builds_only_with_the_same_compiler_and_firmware():
    here, fingerprint = target().toolchain, firmware_fingerprint()
    assert _matching_compiler(replace(here, path="/on/another/host"), fingerprint) == here
    assert _matching_compiler(replace(here, version="99"), fingerprint) is None
    assert _matching_compiler(here, "another release") is None
