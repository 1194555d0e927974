"""Lets one thread do the work of several."""

from __future__ import annotations

from math import prod

from lowerdeck import ir
from lowerdeck.analysis import attributions
from lowerdeck.analysis.indexing.integers import is_integer
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.kernel_spec import ENTRY, read_entry, update_entry
from lowerdeck.analysis.lane_variance import BLOCK_AXES, THREAD_AXES, Axes
from lowerdeck.ir import build
from lowerdeck.ir.launch_shape import MAX_THREADS
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.merging.buffers import Copies, private_copies
from lowerdeck.passes.merging.emitter import Emitter
from lowerdeck.passes.merging.identities import Identities
from lowerdeck.passes.merging.lanes import Lanes
from lowerdeck.passes.merging.operations import LaneValues
from lowerdeck.passes.merging.plan import MERGE, MergePlan
from lowerdeck.passes.merging.survey import Survey
from lowerdeck.passes.tuning.kernel_pass import erase_unused

_LAUNCH_PARAMETERS = 6
"""The grid and the block, as the author launched them."""


class MergeThreads(TargetPass):
    """Merges neighbouring threads, or blocks, of each entry that `specialize-kernels` marked.

    The merged threads run in step, across barriers and block reductions too, and share every value
    on which they agree. Each still sees the ids and the launch shape that its author wrote. The
    `lowerdeck.merge` attribute says what to merge; the entry records how its launch is remapped.
    """

    name = "merge-threads"

    def run(self, module: ir.Operation) -> None:
        for kernel in ir.kernels(module):
            if MERGE not in kernel.attributes:
                continue
            plan = MergePlan.read(kernel)
            del kernel.attributes[MERGE]
            if ENTRY not in kernel.attributes or read_entry(kernel).takes_grid:
                raise ir.error(kernel, f"{MERGE} belongs on a specialised entry that is not merged")
            if obstacle := Survey(kernel).obstacle(plan):
                ir.remark(obstacle.where, f"threads are not merged: {obstacle.reason}")
            else:
                with kernel.location:
                    _append_launch_parameters(kernel)
                    self._merge(Survey(kernel), plan)

    def _merge(self, survey: Survey, plan: MergePlan) -> None:
        kernel, lanes, block_multiple = survey.kernel, Lanes(plan), survey.block_multiple
        original = ir.ops_in(ir.body(kernel))
        variance, author_block = survey.variance, survey.block
        crosses_blocks = plan.block_divisor(block_multiple) != plan.threads
        global_ids = _global_ids(survey)

        def axes_of(value: ir.Value) -> Axes:
            axes = variance.of(value)
            return axes | (axes >> 3 & THREAD_AXES) if crosses_blocks else axes

        self._remap_launch(survey, plan)
        launch = attributions.parameters(kernel)[-_LAUNCH_PARAMETERS:]
        with build.before(original[0]):
            block = [build.constant(size) for size in author_block] if author_block else launch[3:]
            identities = Identities(plan, lanes, block_multiple, launch[:3], block)
            copies: dict[ir.Value, Copies] = {}
            for buffer in survey.buffers:
                groups = lanes.groups(variance.of(*buffer.values) & BLOCK_AXES)
                if len(groups) > 1:
                    copies |= dict.fromkeys(buffer.values, Copies.allocate(buffer, groups))
            values = LaneValues(plan, lanes, identities, IndexAnalysis(kernel), global_ids, copies)
            for private in survey.private_buffers:
                values.bind([private], [private_copies(private, kernel, lanes.count)])
            emitter = Emitter(values, axes_of, plan)
            if (launched := identities.launched()) is None:
                emitter.body(original, None)
            else:
                emitter.branch(launched, [original], [], None)
        for op in reversed(original[:-1]):
            op.erase()
        erase_unused(kernel)

    def _remap_launch(self, survey: Survey, plan: MergePlan) -> None:
        kernel, block = survey.kernel, survey.block
        entry = plan.applied_to(read_entry(kernel), survey.block_multiple)
        update_entry(kernel, entry)
        for name in ("known_block_size", "known_grid_size"):
            if name in kernel.attributes:
                del kernel.attributes[name]
        most = self.target.max_threads_per_block
        if block is not None:
            launched = entry.remap((1, 1, 1), block)[1]
            most = prod(launched)
            if not plan.may_pack_rows:
                kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get(list(launched))
        kernel.attributes[MAX_THREADS] = ir.to_attribute(most)


def _global_ids(survey: Survey) -> dict[ir.Value, int]:
    """The sums that spell out `gpu.global_id`, with their axes."""
    analysis = survey.analysis
    sums = [op.result for op in survey.ops if op.name == "arith.addi"]
    axes = {v: analysis.global_axis(analysis.form(v)) for v in sums if is_integer(v.type)}
    return {value: axis for value, axis in axes.items() if axis is not None}


def _append_launch_parameters(kernel: ir.Operation) -> None:
    """Block arguments can only be added at the end, which is where attributions must be."""
    block, index = ir.body(kernel), build.index_type()
    parameters = attributions.parameters(kernel)
    buffers = list(block.arguments)[len(parameters) :]
    for _ in range(_LAUNCH_PARAMETERS):
        block.add_argument(index, kernel.location)
    for buffer in buffers:
        buffer.replace_all_uses_with(block.add_argument(buffer.type, buffer.location))
        block.erase_argument(len(parameters))
    types = [*(parameter.type for parameter in parameters), *[index] * _LAUNCH_PARAMETERS]
    kernel.attributes["function_type"] = ir.to_attribute(ir.FunctionType.get(types, []))
    if "arg_attrs" in kernel.attributes:
        extended: list[object] = [*kernel.attributes["arg_attrs"], *[{}] * _LAUNCH_PARAMETERS]
        kernel.attributes["arg_attrs"] = ir.to_attribute(extended)
