"""After a crash: writes the reproducer and finds the kernel.

MLIR has just killed a process, so all that needs it runs in further forked ones.
"""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from lowerdeck.debug.reproducer import Reproducer, versions
from lowerdeck.debug.supervisor import Crashed, supervise
from lowerdeck.errors import CompilerCrash, Error, FileError, SourceLocation
from lowerdeck.files import Source, make_folder
from lowerdeck.journal import PARSER, Activity

_HANG_RETRY_SECONDS = 3.0


def examine(
    crash: CompilerCrash,
    activity: Activity,
    plugins: list[str],
    *,
    pass_timeout: float,
    folder: str,
) -> None:
    """Completes `crash` with its kernel and its reproducer, unless the input is to blame."""
    text = activity.ir if isinstance(activity.ir, str) else None
    if activity.name != PARSER:
        with suppress(Crashed, Error):
            inspect = partial(_inspect, activity, plugins, pass_timeout)
            text, culprit = supervise(inspect, 0, quiet=True)
            if isinstance(culprit, SourceLocation):
                crash.notes.append(f"the kernel is the gpu.launch at {culprit}")
            else:
                crash.kernel = culprit
    if text is None:
        crash.notes.append("the input is damaged bytecode, or IR that does not parse back")
        return
    chip = re.search(r"\bchip=(\w+)", activity.pipeline)
    if chip and activity.name == "serialize-kernels" and crash.cause.startswith("crashed"):
        with suppress(Crashed):
            supervise(partial(_blame_instruction, activity, chip[1], pass_timeout), 0, quiet=True)
    reproducer = Reproducer(
        ir=text,
        pipeline=activity.pipeline,
        failure=str(crash),
        target=chip[1] if chip else "",
        versions=versions(),
        plugins=plugins,
    )
    # Named by content, so that crashes side by side never share a file.
    name = f"lowerdeck-crash-{hashlib.sha256(str(reproducer).encode()).hexdigest()[:8]}.mlir"
    for place in (folder, tempfile.gettempdir()):
        path = os.path.normpath(os.path.join(place, name))
        try:
            make_folder(place)
            reproducer.save(path)
        except FileError as failure:
            crash.notes.append(str(failure))
        else:
            crash.reproducer = path
            crash.notes.append(f"replay it with: {reproducer.replay_command(path)}")
            return


def _blame_instruction(activity: Activity, chip: str, pass_timeout: float) -> None:
    from lowerdeck.debug.missing_instruction import refuse_missing_instruction

    refuse_missing_instruction(activity, chip, pass_timeout)


def _inspect(
    activity: Activity, plugins: list[str], pass_timeout: float
) -> tuple[str, str | SourceLocation | None]:
    """The IR as text, and the name or the place of the one kernel that the crash needs."""
    from lowerdeck import ir
    from lowerdeck.pipelines.pipeline import Pipeline
    from lowerdeck.pipelines.plugins import load_plugin

    ir.default_context().allow_unregistered_dialects = True
    module = ir.parse(Source("<crash>", activity.ir))
    text = ir.to_text(module, locations=True)
    kernels = [*ir.kernels(module), *ir.find(module, "gpu.launch")]

    def crashes_on(chosen: Sequence[int]) -> bool:
        def attempt() -> None:
            for plugin in plugins:
                load_plugin(plugin)
            for launch in ir.find(module, "gpu.launch_func"):
                if not any(map(ir.users, launch.results)):
                    launch.erase()
            for number in set(range(len(kernels))) - set(chosen):
                if not any(map(ir.users, kernels[number].results)):
                    kernels[number].erase()
            Pipeline.parse(activity.pipeline)[:1].run(module)

        try:
            supervise(attempt, min(pass_timeout, _HANG_RETRY_SECONDS), quiet=True)
        except (Crashed, Error) as failure:
            return isinstance(failure, Crashed)
        return False

    suspects = list(range(len(kernels)))
    if len(suspects) > 1 and crashes_on([]):
        return text, None
    while len(suspects) > 1:
        halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = next(filter(crashes_on, halves), [])
    if not suspects:
        return text, None
    kernel = kernels[suspects[0]]
    return text, ir.symbol_name(kernel) if ir.is_kernel(kernel) else ir.source_location(kernel)
