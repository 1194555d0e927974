// DEFINE: %{launch} = --kernel shift --grid 1 --input 65xf32=1
// RUN: lowerdeck check %s --target sm_90 %{launch} --block 1 --schedules 2 \
// RUN:   | FileCheck %s --check-prefix=CLEAN
// RUN: not lowerdeck check %s --target gfx942 %{launch} --block 65 2>&1 | FileCheck %s
// RUN: not lowerdeck check %s --target sm_90 %{launch} --block 2 --json - \
// RUN:   | FileCheck %s --check-prefix=JSON

// CLEAN: no findings

// CHECK:      check.mlir:33:7: error: out-of-bounds: thread (64, 0, 0) of block (0, 0, 0) writes 4 bytes at offset 260 of {{.*}}data{{.*}} (260 bytes)
// CHECK-NEXT: memref.store %value
// CHECK:      check.mlir:33:7: error: race: thread (0, 0, 0) of block (0, 0, 0) writes 4 bytes at offset 4
// CHECK:      check.mlir:32:16: note: thread (1, 0, 0) of block (0, 0, 0) reads it
// CHECK-NEXT: %value = memref.load

// JSON:      "kind": "race",
// JSON:      "line": 33,
// JSON:      "thread": [
// JSON-NEXT:   0,
// JSON:      "related": [
// JSON:      "line": 32,
// JSON:      "thread": [
// JSON-NEXT:   1,

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // Each thread overwrites the element that the next one reads.
    gpu.func @shift(%data: memref<?xf32>) kernel {
      %one = arith.constant 1 : index
      %thread = gpu.thread_id x
      %next = arith.addi %thread, %one : index
      %value = memref.load %data[%thread] : memref<?xf32>
      memref.store %value, %data[%next] : memref<?xf32>
      gpu.return
    }
  }
}
