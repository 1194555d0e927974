// lowerdeck reproducer, format 1
// pipeline: "builtin.module(func.func(canonicalize),drop-shared-memory-deallocs)"
// failure: "pass 'canonicalize' crashed with SIGSEGV (Segmentation fault)"
// target: "sm_90"
// versions: "lowerdeck 0.1.0, iree-base-compiler 3.11.0"

func.func @add_zero(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %x, %zero : i32
  return %sum : i32
}
