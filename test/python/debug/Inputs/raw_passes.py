"""Faulty passes written against MLIR's own bindings, which build ops without a location."""

from iree.compiler.dialects import arith
from iree.compiler.rewrite import RewritePatternSet, apply_patterns_and_fold_greedily

import lowerdeck


class RawPatterns(lowerdeck.Pass):
    name = "raw-patterns"

    def run(self, module):
        def negate_and_add(op, rewriter):
            with rewriter.ip:
                rewriter.replace_op(op, arith.AddFOp(op.lhs, arith.NegFOp(op.rhs).result))

        def multiply_instead(op, rewriter):
            with rewriter.ip:
                rewriter.replace_op(op, arith.MulFOp(op.lhs, op.rhs))

        patterns = RewritePatternSet()
        patterns.add(arith.SubFOp, negate_and_add)
        patterns.add(arith.DivFOp, multiply_instead)
        apply_patterns_and_fold_greedily(module, patterns.freeze())
