// RUN: lowerdeck-opt %s | FileCheck %s --check-prefix=SAME
// RUN: lowerdeck-opt -canonicalize < %s | FileCheck %s --check-prefix=FOLDED
// RUN: lowerdeck-opt - --canonicalize="top-down=false" -o %t < %s && FileCheck %s --check-prefix=FOLDED < %t
// RUN: lowerdeck-opt %s -pass-pipeline='builtin.module(func.func(canonicalize))' | FileCheck %s --check-prefix=FOLDED
// RUN: lowerdeck-opt %s --emit-bytecode | lowerdeck-opt | FileCheck %s --check-prefix=SAME
// RUN: lowerdeck-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC
// RUN: lowerdeck-opt %s --mlir-print-debuginfo | FileCheck %s --check-prefix=LOCATIONS
// RUN: lowerdeck-opt %s --cse --canonicalize --mlir-print-ir-before=canonicalize --mlir-print-ir-after-all -o %t 2>&1 | FileCheck %s --check-prefix=DUMPS
// RUN: lowerdeck-opt %s --cse --drop-shared-memory-deallocs --mlir-timing -o %t 2>&1 | FileCheck %s --check-prefix=TIMING
// RUN: lowerdeck-opt %s --affine-loop-tile=tile-size=4 --dump-pass-pipeline -o %t 2>&1 | FileCheck %s --check-prefix=NESTED
// RUN: lowerdeck-opt %s --plugin %S/Inputs/tag_pass.py -p 'func.func(tag{text="a, {b}" sizes=1,2},canonicalize)' | FileCheck %s --check-prefixes=PLUGIN,FOLDED
// RUN: lowerdeck-opt --plugin %S/Inputs/tag_pass.py --list-passes | FileCheck %s --check-prefix=LIST

func.func private @declared()
func.func @add_zero(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %x, %zero : i32
  return %sum : i32
}

// SAME: arith.addi
// PLUGIN: @add_zero{{.*}}test.tag = ["a, {b}", 1, 2]
// FOLDED: return %arg0
// GENERIC: "arith.addi"
// LOCATIONS: opt.mlir":17:10)

// DUMPS: IR Dump After cse
// DUMPS: IR Dump Before canonicalize
// DUMPS: arith.addi
// DUMPS: IR Dump After canonicalize
// DUMPS-NOT: arith.addi

// TIMING: Parser
// TIMING-NEXT: cse
// TIMING-NEXT: drop-shared-memory-deallocs

// NESTED: builtin.module(func.func(affine-loop-tile{tile-size=4}))

// LIST: --lower-to-nvvm
// LIST-NEXT: chip=sm_90
// LIST: --drop-shared-memory-deallocs
// LIST: --tag {{ +}}Tags the op
// LIST: --canonicalize
