// RUN: lowerdeck run %s --target sm_90 --device sim | FileCheck %s
// RUN: lowerdeck check %s --target gfx942 --schedules 2 | FileCheck %s --check-prefix=ONCE

// CHECK:      -3
// CHECK-NEXT: result0: i64=-3

// ONCE:      -3
// ONCE-NEXT: no findings

module attributes {gpu.container_module} {
  llvm.func @malloc(i64) -> !llvm.ptr
  llvm.func @free(!llvm.ptr)
  llvm.func @printI64(i64)
  llvm.func @putchar(i32) -> i32

  gpu.module @kernels {
    llvm.func @set(%pointer: !llvm.ptr) attributes {gpu.kernel} {
      %value = llvm.mlir.constant(-3 : i64) : i64
      llvm.store %value, %pointer : i64, !llvm.ptr
      llvm.return
    }
  }

  llvm.func @main() -> i64 {
    %one = llvm.mlir.constant(1 : i64) : i64
    %bytes = llvm.mlir.constant(8 : i64) : i64
    %newline = llvm.mlir.constant(10 : i32) : i32
    %pointer = llvm.call @malloc(%bytes) : (i64) -> !llvm.ptr
    gpu.launch_func @kernels::@set blocks in (%one, %one, %one) threads in (%one, %one, %one) : i64
        args(%pointer : !llvm.ptr)
    %value = llvm.load %pointer : !llvm.ptr -> i64
    llvm.call @free(%pointer) : (!llvm.ptr) -> ()
    llvm.call @printI64(%value) : (i64) -> ()
    %written = llvm.call @putchar(%newline) : (i32) -> i32
    llvm.return %value : i64
  }
}
