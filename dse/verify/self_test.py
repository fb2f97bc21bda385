"""Running an export's own self-test on a board."""

from collections.abc import Callable
from dataclasses import replace

import hil
from codegen.emit.selftest import selftest_input_count
from dse.verify.build import Build
from dse_base.templates import package_templates
from dse_base.tensors import TensorSpec


def self_test_fault(
    run: Callable[[hil.Job], hil.Measurement], job: hil.Job, build: Build
) -> str | None:
    """Say why the self-test failed, or return None. `job` is the one that ran the library.

    It gets an image of its own, so that a board needs no room for it beside the traced build.
    """
    templates = package_templates("dse.verify", ".")
    values = {"name": build.name, "has_state": bool(build.plan.state_bytes)}
    caller = {
        f"{build.name}_check.{kind}": templates.get_template(f"self_test.{kind}.j2").render(values)
        for kind in "ch"
    }
    measurement = run(
        replace(
            job,
            files={**build.library, **build.self_test, **caller},
            name=f"{build.name}_check",
            inputs=(TensorSpec("unused", (1,), "int8"),),
            stimuli=(hil.Seeded(0),),
            steps=1,
            expected_cycles=(job.expected_cycles or 0) * 4 * selftest_input_count(build.plan),
            timed=False,
        )
    )
    if measurement.error:
        return f"Its self-test does not run to its end: {measurement.error}"
    failed = any(measurement.results[0].outputs[0])
    return f"Its own self-test, {build.name}_selftest, fails." if failed else None
