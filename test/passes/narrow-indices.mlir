// RUN: lowerdeck-opt %s --narrow-indices | FileCheck %s
// RUN: lowerdeck-opt %s --narrow-indices --remarks 2>&1 | FileCheck %s --check-prefix=REMARK

// REMARK: remark: the division stays in 64 bits

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @proved
  // CHECK:       %[[WIDTH:.*]] = arith.constant 128 : index
  // CHECK:       arith.divui {{.*}} : i32
  // CHECK:       arith.cmpi ult, {{.*}} : i32
  // CHECK:       arith.constant true
  gpu.func @proved(%divisor: i16) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %width = gpu.block_dim x
    %d = arith.index_castui %divisor : i16 to index
    %q = arith.divsi %t, %d : index
    %below = arith.cmpi ult, %t, %d : index
    %always = arith.cmpi ult, %t, %width : index
    gpu.return
  }

  // A global id may pass 2^32, and an argument may be negative.
  // CHECK-LABEL: gpu.func @unproved
  // CHECK-NOT:   i32
  // CHECK:       arith.divui {{.*}} : index
  // CHECK-NEXT:  arith.divsi {{.*}} : index
  // CHECK-NEXT:  arith.cmpi slt, {{.*}} : index
  gpu.func @unproved(%n: index) kernel {
    %c3 = arith.constant 3 : index
    %i = gpu.global_id x
    %t = gpu.thread_id x
    %q = arith.divui %i, %c3 : index
    %r = arith.divsi %t, %n : index
    %below = arith.cmpi slt, %t, %n : index
    gpu.return
  }

  // The factors fit 32 bits and their product does not.
  // CHECK-LABEL: gpu.func @wide_product
  // CHECK:       arith.muli {{.*}} : index
  gpu.func @wide_product() kernel {
    %b = gpu.block_id x
    %p = arith.muli %b, %b : index
    gpu.return
  }
}
